"""Remembers the latest archived bodies, so that a revisit record can refer to one."""

import zlib
from collections import OrderedDict

from streams.records.fetching import FetchedContent
from streams.warc.records import Capture

_CAPACITY = 50_000

_Key = tuple[str | int, ...]


def _body_key(content: FetchedContent, capture: Capture) -> _Key:
    # Different files with one SHA-1 are published on the web.
    return capture.digest, zlib.crc32(content.body)


def _version_key(content: FetchedContent) -> _Key:
    return content.url, content.visit.etag or content.visit.last_modified


class Originals:
    def __init__(self, capacity: int = _CAPACITY) -> None:
        self._capacity = capacity
        self._by_body: OrderedDict[_Key, Capture] = OrderedDict()
        self._by_version: OrderedDict[_Key, Capture] = OrderedDict()

    def find(self, content: FetchedContent, capture: Capture) -> Capture | None:
        if content.visit.outcome == "not_modified":
            return self._by_version.get(_version_key(content))
        return self._by_body.get(_body_key(content, capture)) if _is_page(content) else None

    def note(self, content: FetchedContent, original: Capture) -> None:
        """`original` is the record that holds the content's body."""
        if not _is_page(content):
            return
        self._put(self._by_body, _body_key(content, original), original)
        if content.visit.etag or content.visit.last_modified:
            self._put(self._by_version, _version_key(content), original)

    def _put(self, table: OrderedDict[_Key, Capture], key: _Key, original: Capture) -> None:
        table[key] = original
        table.move_to_end(key)
        if len(table) > self._capacity:
            table.popitem(last=False)


def _is_page(content: FetchedContent) -> bool:
    """Errors and redirects are always written out, as replay tools may take the original's status."""
    return content.visit.outcome == "ok" and bool(content.body)
