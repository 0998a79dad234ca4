"""Avro single-object encoding: two marker bytes, the schema's fingerprint, then the datum."""

import json
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache
from io import BytesIO
from typing import Any, NamedTuple, TypeVar

import msgspec
from fastavro import parse_schema, schemaless_reader, schemaless_writer
from fastavro.schema import fingerprint, to_parsing_canonical_form
from msgspec import Struct

from streams.records import control, copies, fetching, indexing, links, pages
from streams.resources import SCHEMAS

R = TypeVar("R", bound=Struct)

HEADER_BYTES = 10
_MARKER = b"\xc3\x01"
_NATIVE_TYPES = (bytes, datetime)

RECORD_TYPES: tuple[type[Struct], ...] = (
    *(fetching.Seed, fetching.FetchRequest, fetching.FetchedContent, fetching.ParseResult),
    *(pages.Page, pages.MergedPage, pages.Host, links.LinkSet, links.Outlinks),
    *(copies.Membership, copies.Succession, copies.Verdict, copies.CanonicalReply),
    *(indexing.Content, indexing.Listing, indexing.Entry, indexing.Drained, indexing.Change),
    *(control.Settings, control.ScopeRoot, control.TrustedHost, control.Order),
    *(control.Activity, control.Budget, control.Backlog, control.Epoch, control.Watermark),
)


class UnreadableRecord(ValueError):
    pass


class _Format(NamedTuple):
    header: bytes
    schema: Any
    python_type: Any


def schema_of(kind: type[Struct]) -> Any:
    name = re.sub("(?<!^)(?=[A-Z])", "-", kind.__name__).lower()
    return json.loads((SCHEMAS / f"{name}.avsc").read_bytes())


@cache
def _format(kind: type[Struct], packed: bool) -> _Format:
    schema = parse_schema({"type": "array", "items": schema_of(kind)} if packed else schema_of(kind))
    header = _MARKER + bytes.fromhex(fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO"))
    return _Format(header, schema, list[kind] if packed else kind)  # type: ignore[valid-type]


_known_headers: dict[bytes, _Format] = {}


def _find_format(header: bytes, kinds: Sequence[type[Struct]]) -> _Format:
    if header not in _known_headers:
        # Fingerprints are slow to compute, so only those of the expected kinds are.
        for packed in (False, True):
            for kind in kinds:
                if (candidate := _format(kind, packed)).header == header:
                    _known_headers[header] = candidate
                    return candidate
        raise UnreadableRecord(f"not Avro of a known schema: it starts with {header.hex() or 'nothing'}")
    return _known_headers[header]


def _write(form: _Format, value: object) -> bytes:
    buffer = BytesIO()
    buffer.write(form.header)
    schemaless_writer(buffer, form.schema, msgspec.to_builtins(value, builtin_types=_NATIVE_TYPES))
    return buffer.getvalue()


def encode(record: Struct) -> bytes:
    return _write(_format(type(record), False), record)


def pack(records: Sequence[Struct], most_bytes: int) -> Iterator[bytes]:
    """Encode records of one kind as Avro arrays, none above `most_bytes` unless it holds one record."""
    message = _write(_format(type(records[0]), True), records)
    if len(message) <= most_bytes or len(records) == 1:
        yield message
        return
    size = max(1, len(records) * most_bytes // len(message) // 2)
    for start in range(0, len(records), size):
        yield from pack(records[start : start + size], most_bytes)


def unpack(message: bytes, kinds: Sequence[type[Struct]] = RECORD_TYPES) -> list[Any]:
    """Read one record or an array of them, which must be of one of the given kinds."""
    form = _find_format(message[:HEADER_BYTES], kinds)
    buffer = BytesIO(message)
    buffer.seek(HEADER_BYTES)
    try:
        datum = schemaless_reader(buffer, form.schema, None)
        value = msgspec.convert(datum, form.python_type, builtin_types=_NATIVE_TYPES)
    except Exception as error:  # fastavro has no error type of its own for damaged input.
        raise UnreadableRecord(f"damaged Avro: {error!r}") from error
    records = value if isinstance(value, list) else [value]
    if records and type(records[0]) not in kinds:
        raise UnreadableRecord(f"a {type(records[0]).__name__} record does not belong here")
    return records


def decode(message: bytes, kind: type[R]) -> R:
    record: R = unpack(message, (kind,))[0]
    return record
