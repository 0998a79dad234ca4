"""Turns a fetch result into the bytes of one gzipped WARC record."""

import hashlib
import re
from base64 import b32encode
from datetime import UTC, datetime
from http.client import responses
from importlib.metadata import version
from io import BytesIO
from typing import Any, NamedTuple
from urllib.parse import quote
from uuid import uuid4

from warcio.statusandheaders import StatusAndHeaders  # type: ignore[import-untyped, unused-ignore]
from warcio.warcwriter import WARCWriter  # type: ignore[import-untyped, unused-ignore]
from zlib_ng import zlib_ng

from streams.config import FetchConfig
from streams.fetch.headers import TRUNCATED, first_value, is_storable
from streams.fetch.settings import user_agent
from streams.records.fetching import FetchedContent

_PROFILES = "http://netpreserve.org/warc/1.1/revisit/"
_BUILDER = WARCWriter(None, warc_version="1.1")
_GZIP_LEVEL = 6  # warcio's own is 9, which costs more time than it saves space.

# They describe the body as it was sent, and we hold it decoded.
_WIRE_HEADERS = frozenset({"content-encoding", "transfer-encoding", "content-length"})
_BODILESS_STATUSES = frozenset({204, 304})
_TRUNCATIONS = {
    "too_large": "length",
    "timeout": "time",
    "connection": "disconnect",
    "bad_response": "unspecified",
}
_UNPRINTABLE = re.compile(r"[^\t -~]+")


class Capture(NamedTuple):
    """What identifies a record, and lets a later one refer to it."""

    record_id: str
    url: str
    date: str
    digest: str

    @classmethod
    def of(cls, content: FetchedContent) -> "Capture":
        date = datetime.fromtimestamp(content.visit.time, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        digest = b32encode(hashlib.sha1(content.body, usedforsecurity=False).digest()).decode()
        return cls(f"<urn:uuid:{uuid4()}>", content.url, date, f"sha1:{digest}")


def warcinfo(filename: str, config: FetchConfig) -> bytes:
    fields = {
        "software": f"streamcrawl/{version('streamcrawl')}",
        "format": "WARC File Format 1.1",
        "robots": "obey",
        "http-header-user-agent": user_agent(config),
        "operator": config.contact,
    }
    return _serialise(_BUILDER.create_warcinfo_record(filename, fields))


def response(content: FetchedContent, capture: Capture) -> bytes:
    fields = {"WARC-Payload-Digest": capture.digest}
    if cause := _truncation(content):
        fields["WARC-Truncated"] = cause
    return _record("response", content, capture, fields, content.body)


def revisit(content: FetchedContent, capture: Capture, original: Capture | None) -> bytes:
    """For a 304, whose original may be unknown, or for a body that is archived already."""
    profile = "server-not-modified" if content.visit.outcome == "not_modified" else "identical-payload-digest"
    fields = {"WARC-Profile": _PROFILES + profile}
    if original:
        fields |= {
            "WARC-Refers-To": original.record_id,
            "WARC-Refers-To-Target-URI": original.url,
            "WARC-Refers-To-Date": original.date,
            "WARC-Payload-Digest": original.digest,
        }
    return _record("revisit", content, capture, fields, b"")


def _truncation(content: FetchedContent) -> str:
    if content.body or content.visit.http_status in _BODILESS_STATUSES:
        return ""
    cause = content.headers.get(TRUNCATED) or _TRUNCATIONS.get(content.visit.reason, "")
    # A body that was fetched before archiving began may have been skipped.
    return cause or ("unspecified" if first_value(content.headers, "content-length").strip("0") else "")


def _http_headers(content: FetchedContent) -> Any:
    status = content.visit.http_status
    headers = [
        (f"x-crawler-{name}" if name in _WIRE_HEADERS else name, _printable(value))
        for name, values in content.headers.items()
        if is_storable(name)
        for value in values.split("\n")
    ]
    if status not in _BODILESS_STATUSES:
        headers.append(("content-length", str(len(content.body))))
    return StatusAndHeaders(f"{status} {responses.get(status, 'Unknown')}", headers, protocol="HTTP/1.1")


def _printable(value: str) -> str:
    return _UNPRINTABLE.sub(lambda found: quote(found[0]), value)


def _record(
    kind: str, content: FetchedContent, capture: Capture, fields: dict[str, str], body: bytes
) -> bytes:
    record = _BUILDER.create_warc_record(
        capture.url,
        kind,
        payload=BytesIO(body),
        length=len(body),
        warc_headers_dict={"WARC-Type": kind, "WARC-Record-ID": capture.record_id, "WARC-Date": capture.date}
        | fields,
        http_headers=_http_headers(content),
    )
    return _serialise(record)


def _serialise(record: Any) -> bytes:
    plain = BytesIO()
    WARCWriter(plain, gzip=False).write_record(record)
    return zlib_ng.compress(plain.getvalue(), _GZIP_LEVEL, 16 + zlib_ng.MAX_WBITS)
