"""Rows and links, read from crawldb's table.

Each reader yields the key it has reached with a row, or with None for one that it passed over.
"""

import math
from collections.abc import Iterator

from msgspec import Struct, msgpack

from streams.crawldb import keys
from streams.crawldb.inlinks import PROTECTED
from streams.crawldb.node import STEP, UNREACHABLE, Node, decode_node
from streams.records.codec import decode
from streams.records.links import LinkSet, Outlinks
from streams.records.pages import Page
from streams.stage import View
from streams.urls.keys import key_url, reverse_host, url_key


class Row(Struct):
    url: str
    key: str
    status: str
    reason: str | None
    detail: str | None
    http_status: int | None
    score: float
    distance: int | None
    fetch_time: float | None
    next_fetch_time: float | None
    modified_time: float | None
    interval_seconds: float | None
    retries: int
    signature: str | None
    duplicate_of: str | None
    redirect: str | None
    indexed: bool
    metadata: dict[str, str]


class Inlink(Struct):
    url: str
    source: str
    anchor: str


class HeldDelete(Struct):
    url: str
    reason: str
    held_since: float


class Tally(Struct):
    host: str
    counts: dict[str, int]


def _row(key: bytes, node: Node) -> Row | None:
    if not node.status:
        return None
    page = node.page or Page(key_url(key))
    return Row(
        url=page.url,
        key=key.decode(),
        status=node.status,
        reason=page.reason or None,
        detail=page.detail or None,
        http_status=page.http_status or None,
        score=node.score,
        distance=node.depth // STEP if node.depth < UNREACHABLE else None,
        fetch_time=page.fetch_time or None,
        next_fetch_time=node.due if 0 < node.due < math.inf else None,
        modified_time=page.modified_time or None,
        interval_seconds=page.interval_seconds or None,
        retries=page.retries,
        signature=page.signature or None,
        duplicate_of=page.published.duplicate_of or None,
        redirect=page.redirect or None,
        indexed=page.published.listed,
        metadata=page.seed.metadata if page.seed else {},
    )


def _exact_or_all(view: View, table: bytes, url: str, start: bytes) -> Iterator[tuple[bytes, bytes]]:
    if not url:
        yield from view.scan(table, start)
    elif (stored := view.get(key := table + url_key(url))) is not None:
        yield key, stored


def rows(view: View, subject: str, start: bytes) -> Iterator[tuple[bytes, Row | None]]:
    for key, stored in _exact_or_all(view, keys.NODE, subject, start):
        yield key, _row(key[1:], decode_node(stored))


def pages(view: View, subject: str, start: bytes) -> Iterator[tuple[bytes, Page]]:
    for key, stored in _exact_or_all(view, keys.PAGE, subject, start):
        yield key, decode(stored, Page)


def outlinks(view: View, subject: str, start: bytes) -> Iterator[tuple[bytes, LinkSet]]:
    for key, stored in _exact_or_all(view, keys.OUTLINKS, subject, start):
        yield key, decode(stored, Outlinks).links


def inlinks(view: View, subject: str, start: bytes) -> Iterator[tuple[bytes, Inlink]]:
    for key, anchor in view.scan(keys.INLINK + (url_key(subject) + b"\0" if subject else b""), start):
        target, _, source = key[1:].partition(b"\0")
        yield key, Inlink(key_url(target), key_url(source), anchor.decode().removeprefix(PROTECTED))


def held_deletes(view: View, subject: str, start: bytes) -> Iterator[tuple[bytes, HeldDelete | None]]:
    for slot, _ in view.scan(keys.HELD, start):
        page = decode_node(view.get(keys.NODE + slot[keys.TIMED_SLOT_BYTES :]) or b"").page
        yield slot, HeldDelete(page.url, page.published.reason, page.published.held_since) if page else None


def tallies(view: View, subject: str, start: bytes) -> Iterator[tuple[bytes, Tally]]:
    """The whole partition's, with no host, and then each host's."""
    for key, stored in view.scan(keys.TALLY, start):
        yield key, Tally(reverse_host(key[1:-1].decode()), msgpack.decode(stored))
