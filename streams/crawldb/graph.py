"""The nodes that a batch touches, and the queues and counters that are derived from them."""

from collections import Counter, defaultdict
from itertools import islice

from msgspec import msgpack

from streams.control import Control
from streams.crawldb import keys
from streams.crawldb.duties import chore_slots, due_time, exclusion, ready_slot, tallies_of
from streams.crawldb.keys import TIMED_SLOT_BYTES, slot_time, timed_slot
from streams.crawldb.node import Node, decode_node, encode_node
from streams.stage import Table, View
from streams.urls.keys import host_of, host_prefix, key_url

_RESCAN_ROWS = 5000


def read_tally(view: View, host: str = "") -> Counter[str]:
    stored = view.get(_tally_key(host))
    return Counter(msgpack.decode(stored)) if stored else Counter()


def _tally_key(host: str) -> bytes:
    return keys.TALLY + (host_prefix(host) if host else b"")


class Graph:
    def __init__(self, table: Table, control: Control) -> None:
        self._table = table
        self._control = control
        self._nodes: dict[bytes, Node] = {}
        self.tally = read_tally(table.view)
        self.recrawl_until = 0.0
        self.hosts_with_new_work: set[str] = set()
        # No live slot lies before a queue's floor, so a scan need not wade through deleted ones.
        self._floors: dict[bytes, bytes | None] = {}
        judged = table.view.get(keys.JUDGED)
        self._judged: int = -1 if judged is None else int(judged)
        self._rescan: tuple[int, list[bytes]] | None = None
        self._rescan_from = b""

    def node(self, key: bytes) -> Node:
        """The node, to read or change. It is judged afresh when the batch ends."""
        node = self._nodes.get(key)
        if node is None:
            stored = self._table.view.get(keys.NODE + key)
            node = self._nodes[key] = Node() if stored is None else decode_node(stored)
        return node

    def _first_slot(self, queue: bytes) -> bytes | None:
        floor = self._floors.get(queue, queue)
        return floor and next((slot for slot, _ in self._table.view.scan(queue, floor)), None)

    def first_due(self, queue: bytes) -> float | None:
        slot = self._first_slot(queue)
        return None if slot is None else slot_time(slot)

    def due_keys(self, queue: bytes, until: float, most: int) -> list[bytes]:
        """Only for the start of a batch: a floor raised later would pass over slots not yet committed."""
        floor = self._floors[queue] = self._first_slot(queue)
        if floor is None or slot_time(floor) > until:
            return []
        slots = islice(self._table.view.scan(queue, floor), most)
        return [slot[TIMED_SLOT_BYTES:] for slot, _ in slots if slot_time(slot) <= until]

    def rescan(self) -> bool:
        """Touch some of the nodes that changed control records bear on. Returns whether there were any."""
        room = _RESCAN_ROWS
        while room > 0 and (rescan := self._rescan or self._control.next_rescan(self._judged)):
            position, prefixes = self._rescan = rescan
            room -= 1
            if not prefixes:
                self._judged, self._rescan = position, None
                self._table.derived[keys.JUDGED] = b"%d" % position
                continue
            rows = list(islice(self._table.view.scan(keys.NODE + prefixes[-1], self._rescan_from), room + 1))
            self._rescan_from = rows.pop()[0] if len(rows) > room else b""
            if not self._rescan_from:
                prefixes.pop()
            for row_key, _ in rows:
                self.node(row_key[1:])
            room -= len(rows)
        return room < _RESCAN_ROWS

    def settle(self) -> None:
        derived = self._table.derived
        changes: dict[str, Counter[str]] = defaultdict(Counter)
        for key, node in self._nodes.items():
            url = key_url(key)
            self._move(key, url, node, self._judge(url, node))
            tallies = tallies_of(node)
            if tallies != node.tallies:
                change = changes[host_of(url)]
                for name in node.tallies:
                    change[name] -= 1
                for name in tallies:
                    change[name] += 1
                node.tallies = tallies
            derived[keys.NODE + key] = None if node.is_empty else encode_node(node)
        self._nodes.clear()

        for host, change in changes.items():
            self.tally.update(change)
            change.update(read_tally(self._table.view, host))
            derived[_tally_key(host)] = msgpack.encode(dict(+change)) if +change else None
        if changes:
            derived[keys.TALLY] = msgpack.encode(dict(+self.tally))

    def _judge(self, url: str, node: Node) -> list[bytes]:
        """Set the node's status and due time, and return its slots."""
        page, now = node.page, self._table.now
        admitted = not exclusion(url, node, self._control, now)
        if page is None:
            node.status = "unfetched" if admitted else ""
            return [ready_slot(url, node)] if admitted else []

        slots = chore_slots(node, page, admitted, self._control)
        node.status = ""
        if admitted:
            node.status = "duplicate" if page.published.duplicate_of else page.status
            node.due = due_time(page, self._control)
            routine = node.due == page.next_fetch_time and not page.retries and page.status != "unfetched"
            if node.due < (self.recrawl_until if routine else now):
                slots.append(ready_slot(url, node))
            else:
                slots.append(timed_slot(keys.RECRAWL if routine else keys.RETRY, node.due))
        return slots

    def _move(self, key: bytes, url: str, node: Node, slots: list[bytes]) -> None:
        if slots == node.slots:
            return
        derived = self._table.derived
        for slot in node.slots:
            if slot not in slots:
                derived[slot + key] = None
        for slot in slots:
            if slot not in node.slots:
                derived[slot + key] = b""
                queue = slot[:1]
                if queue == keys.READY:
                    self.hosts_with_new_work.add(host_of(url))
                elif queue in self._floors:
                    self._floors[queue] = min(self._floors[queue] or slot, slot)
        node.slots = slots
