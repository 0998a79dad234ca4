"""The links that lead nowhere, with the pages that hold them."""

from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from streams.monitor.reader import ALIASES, BROKEN, INLINKS, Reader


class Referrer(Struct):
    url: str
    anchor: str
    via: str | None = None
    """The URL that it links to, if that redirects to the broken one."""


class BrokenLink(Struct):
    url: str
    reason: str
    detail: str
    http_status: int | None
    fetch_time: float | None
    referrers: list[Referrer]


def broken_links(reader: Reader, host: str, most_referrers: int | None) -> Iterator[BrokenLink]:
    for row in reader.read(BROKEN, host and f"http://{host}/"):
        referrers = list(islice(_referrers(reader, row.url), most_referrers))
        yield BrokenLink(
            row.url, row.reason or "", row.detail or "", row.http_status, row.fetch_time, referrers
        )


def _referrers(reader: Reader, broken_url: str) -> Iterator[Referrer]:
    # A URL redirects to one place and the broken one to none, so this meets no URL twice.
    targets = [broken_url]
    for target in targets:
        for link in reader.read(INLINKS, target):
            yield Referrer(link.source, link.anchor, None if target == broken_url else target)
        targets += (alias.source for alias in reader.read(ALIASES, target) if alias.source != broken_url)
