"""The guard against mass deletes: a typo or a bad deployment must not empty the index."""

from collections import Counter
from typing import Literal

from streams.config import DAY
from streams.control import Control
from streams.crawldb.graph import Graph, read_tally
from streams.records.pages import Page
from streams.stage import Table
from streams.urls.keys import host_of

GUARDED_HOST_DOCUMENTS = 50
GUARDED_INDEX_DOCUMENTS = 1000

Ruling = Literal["remove", "wait", "hold", "spare"]


def is_mass_delete(leaving: int, documents: int, guarded_from: int) -> bool:
    return documents >= guarded_from and leaving * 3 > documents


class DeleteGuard:
    """Deletes wait until the crawl falls idle, or for some minutes, and are then judged together."""

    def __init__(self, table: Table, control: Control, graph: Graph) -> None:
        self._table = table
        self._control = control
        self._graph = graph
        self._pass_began = 0.0
        # Deletes that trickle in during one long pass add up, too.
        self._removed: Counter[str] = Counter()
        self._removed_in_batch: Counter[str] = Counter()

    def counts(self, host: str = "") -> tuple[int, int]:
        """Leaving and all documents of a host or of this partition, as they were before this pass."""
        tally = read_tally(self._table.view, host) if host else self._graph.tally
        return tally["leaving"] + self._removed[host], tally["documents"] + self._removed[host]

    def _index_counts(self) -> tuple[int, int]:
        leaving, documents = self.counts()
        for partition, activity in self._control.activities.items():
            if partition != self._table.partition:
                leaving, documents = leaving + activity.leaving, documents + activity.documents
        return leaving, documents

    def rule_on(self, page: Page, judge_now: bool) -> Ruling:
        ruling = self._ruling(page, judge_now)
        if ruling == "remove" and page.published.leaving_since:
            self._removed_in_batch.update(("", host_of(page.url)))
        return ruling

    def _ruling(self, page: Page, judge_now: bool) -> Ruling:
        control, published = self._control, page.published
        if not control.config.deletes.hold:
            return "remove"
        if published.held_since:
            released, cancelled = (control.ordered_at(kind, page.url) for kind in ("release", "cancel"))
            if max(released, cancelled) >= published.held_since:
                return "remove" if released > cancelled else "spare"
            confirmed = page.fetch_time >= published.held_since + control.config.deletes.hold_seconds
            return "remove" if confirmed else "hold"
        if published.spared_at > page.fetch_time:
            return "spare"
        if published.duplicate_of and published.content == page.content and not page.replaced:
            return "remove"  # Its text stays in the index, under the winner's URL.

        guards = (
            (*self.counts(host_of(page.url)), GUARDED_HOST_DOCUMENTS),
            (*self._index_counts(), GUARDED_INDEX_DOCUMENTS),
        )
        if all(documents < guarded_from for _, documents, guarded_from in guards):
            return "remove"
        if not judge_now:
            return "wait"
        return "hold" if any(is_mass_delete(*guard) for guard in guards) else "remove"

    def end_batch(self, pass_is_over: bool) -> None:
        self._removed.update(self._removed_in_batch)
        self._removed_in_batch.clear()
        if pass_is_over or self._table.now > self._pass_began + DAY:
            self._removed.clear()
            self._pass_began = self._table.now
