"""Counters for a partition, for each host, and for each path that has facets."""

from collections import Counter, defaultdict

from msgspec import msgpack

from streams.crawldb import keys
from streams.crawldb.duties import is_spent
from streams.crawldb.node import STEP, Node
from streams.stage import Table, View
from streams.urls.keys import host_of, host_prefix
from streams.urls.traps import facet_family

_OUT_OF_SCOPE = {"dropped scope": 1}


def _tally_key(host: str) -> bytes:
    return keys.TALLY + (host_prefix(host) if host else b"")


def read_tally(view: View, host: str = "") -> Counter[str]:
    stored = view.get(_tally_key(host))
    return Counter(msgpack.decode(stored)) if stored else Counter()


def _tallies_of(node: Node, excluded: str, removed_lately: bool) -> dict[str, int]:
    page, status = node.page, node.status
    if page is None:
        if status:
            return {status: 1, "wanted": 1}
        return {f"dropped {excluded}": 1} if node.inlink_depths else {}

    published = page.published
    holds = {
        status or f"dropped {excluded}": True,
        f"reason {page.reason}": status and page.reason,
        "spent": is_spent(page),
        "wanted": status == "unfetched" and not is_spent(page),
        "fetched seeds": page.body_time and node.depth < STEP,
        "documents": published.listed,
        "leaving": published.leaving_since,
        "removed lately": removed_lately,
        "held": published.held_since,
    }
    tallies = {name: 1 for name, is_so in holds.items() if is_so}
    if status:
        for reason, count in page.dropped.items():
            tallies[f"dropped {reason}"] = count
    return tallies


class Tallies:
    def __init__(self, table: Table) -> None:
        self._table = table
        self.total = read_tally(table.view)
        self._changes: dict[str, Counter[str]] = defaultdict(Counter)
        self._facet_changes: Counter[str] = Counter()
        self._hosts: dict[str, Counter[str]] = {}
        self._facets: dict[str, int] = {}
        self._version = table.version

    def _forget_other_batches(self) -> None:
        if self._version != self._table.version:
            self._version, self._hosts, self._facets = self._table.version, {}, {}

    def of_host(self, host: str) -> Counter[str]:
        self._forget_other_batches()
        if host not in self._hosts:
            self._hosts[host] = read_tally(self._table.view, host)
        return self._hosts[host]

    def facets_visited(self, family: str) -> int:
        self._forget_other_batches()
        if family not in self._facets:
            self._facets[family] = int(self._table.view.get(keys.FACETS + family.encode()) or 0)
        return self._facets[family]

    def recount(self, url: str, node: Node, excluded: str, removed_lately: bool) -> None:
        old, new = node.tallies, _tallies_of(node, excluded, removed_lately)
        if old == new:
            return
        node.tallies = new
        for tallies, sign in ((old, -1), (new, 1)):
            # Most hosts that are linked to are out of scope. They get no row of their own.
            change = self._changes["" if tallies == _OUT_OF_SCOPE or not tallies else host_of(url)]
            for name, count in tallies.items():
                change[name] += sign * count
        if (newly_spent := new.get("spent", 0) - old.get("spent", 0)) and (family := facet_family(url)):
            self._facet_changes[family] += newly_spent

    def settle(self) -> None:
        derived = self._table.derived
        for host, change in self._changes.items():
            self.total.update(change)
            if host:
                (tally := self.of_host(host)).update(change)
                derived[_tally_key(host)] = msgpack.encode(dict(+tally)) if +tally else None
        if self._changes:
            derived[keys.TALLY] = msgpack.encode(dict(+self.total))
        for family, count in self._facet_changes.items():
            self._facets[family] = visited = self.facets_visited(family) + count
            derived[keys.FACETS + family.encode()] = b"%d" % visited
        self._changes.clear()
        self._facet_changes.clear()
