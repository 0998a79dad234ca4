"""Facts as tables and changelogs hold them: MessagePack maps, which are many times quicker than Avro.

A field that is left out has its default, so defaults are part of the state's format.
"""

from typing import TypeVar

from msgspec import msgpack

T = TypeVar("T")

to_row = msgpack.Encoder().encode


def from_row(row: bytes, kind: type[T]) -> T:
    return msgpack.decode(row, type=kind)
