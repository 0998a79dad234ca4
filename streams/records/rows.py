"""Records as tables, changelogs and crawl folders hold them: MessagePack maps, far quicker than Avro.

A field that is left out has its default, so defaults are part of the state's format.
"""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, msgpack

T = TypeVar("T")

to_row = msgpack.Encoder().encode


def from_row(row: bytes, kind: type[T]) -> T:
    return msgpack.decode(row, type=kind)


def to_named_row(records: Sequence[Struct]) -> bytes:
    """Records of one kind, for a place that holds several kinds."""
    return to_row((type(records[0]).__name__, records))


def from_named_row(row: bytes, kinds: Iterable[type[Struct]]) -> list[Any]:
    name, records = from_row(row, tuple[str, msgspec.Raw])
    for kind in kinds:
        if kind.__name__ == name:
            return msgpack.decode(records, type=list[kind])  # type: ignore[valid-type]
    raise msgspec.DecodeError(f"a {name[:80]} record does not belong here")
