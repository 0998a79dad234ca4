"""Bounds on the traps that no single URL gives away: a host without end, and a path with endless facets.

A quota counts visits. URLs that were queued before it ran out are turned away when their turn comes.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator

from streams.control import Control
from streams.crawldb.node import STEP, Node
from streams.crawldb.tallies import Tallies
from streams.urls.keys import host_of, key_url
from streams.urls.traps import facet_family

_MOST_PASSED_OVER = 2000


def _is_exempt(node: Node) -> bool:
    return node.depth < STEP or (node.page is not None and node.page.lease != 0)


def _is_listed(node: Node) -> bool:
    """What a sitemap or feed names is a page, whatever its query looks like."""
    return "entry" in node.marks or "kept entry" in node.marks or bool(node.page and node.page.feed_depth)


class Quotas:
    def __init__(self, tallies: Tallies, control: Control) -> None:
        self._tallies = tallies
        self._control = control
        self._turned_away: list[bytes] = []

    @property
    def has_turned_away(self) -> bool:
        return bool(self._turned_away)

    def take_turned_away(self) -> list[bytes]:
        """The keys of nodes that must be judged again."""
        keys, self._turned_away = self._turned_away, []
        return keys

    def used_up(self, url: str, node: Node) -> str:
        if _is_exempt(node):
            return ""
        limits, tallies = self._control.config.traps, self._tallies
        if tallies.of_host(host_of(url))["spent"] >= limits.max_pages_per_host:
            return "host_budget"
        family = "" if _is_listed(node) else facet_family(url)
        return (
            "trap_facets" if family and tallies.facets_visited(family) >= limits.max_facets_per_path else ""
        )

    def let_through(
        self, host: str, queued: Iterator[bytes], leased: Collection[str], node_at: Callable[[bytes], Node]
    ) -> Iterator[bytes]:
        """Those of a host's new URLs that fit, even if all that are under lease are visited."""
        limits, tallies = self._control.config.traps, self._tallies
        room = limits.max_pages_per_host - tallies.of_host(host)["spent"] - len(leased)
        facets: Counter[str] | None = None
        passed_over = 0
        for key in queued:
            url = key_url(key)
            fits = room > 0
            if fits and (family := facet_family(url)):
                facets = Counter(map(facet_family, leased)) if facets is None else facets
                facets[family] += 1
                fits = tallies.facets_visited(family) + facets[family] <= limits.max_facets_per_path
            if not fits:
                node = node_at(key)
                fits = _is_exempt(node) or (room > 0 and _is_listed(node))
            if fits:
                room -= 1
                yield key
                continue
            if self.used_up(url, node):
                self._turned_away.append(key)
            if (passed_over := passed_over + 1) == _MOST_PASSED_OVER:
                return
