"""Copies changed documents from the index stage's table into a search index.

It runs beside the stage, so a search index that is slow or down holds up no rebalance.
"""

import asyncio
import gc
import logging
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from streams.config import MEBIBYTE
from streams.control import Control
from streams.index.failures import IndexUnreachable
from streams.index.reading import Update, drained_place, updates
from streams.index.sink import Rejection, Sink
from streams.index.stage import QUEUE
from streams.records.control import Backlog
from streams.records.indexing import Drained, Refusal
from streams.stage import View

log = logging.getLogger(__name__)

FULL_BACKLOG = 20_000

_BATCH_DOCUMENTS = 500
_BATCH_CHARACTERS = 8 * MEBIBYTE
_LONGEST_CAUSE_BYTES = 1000
_LONGEST_UNCOMMITTED_SECONDS = 10.0
_POLL_SECONDS = 0.1
_RETRY_SECONDS = 2.0


class Batch(NamedTuple):
    updates: list[Update]
    place: bytes
    """Where the queue goes on."""
    is_full: bool


def take_batch(queue: Iterable[tuple[bytes, Update]]) -> Batch:
    taken, characters, place = [], 0, b""
    for key, update in queue:
        taken.append(update)
        place = key + b"\0"
        characters += len(update.document.content) if update.document else 0
        if len(taken) == _BATCH_DOCUMENTS or characters > _BATCH_CHARACTERS:
            return Batch(taken, place, is_full=True)
    return Batch(taken, place, is_full=False)


def write_batch(sink: Sink, batch: Sequence[Update]) -> list[Rejection]:
    documents = [update.document for update in batch if update.document]
    removed_urls = [update.url for update in batch if not update.document]
    refused = sink.write(documents, removed_urls, [each for update in batch for each in update.adopted_ids])
    # A cause is stored, and may quote all of a text that is not even valid Unicode.
    return [
        Rejection(document, cause.encode(errors="replace")[:_LONGEST_CAUSE_BYTES].decode(errors="ignore"))
        for document, cause in refused
    ]


@dataclass(eq=False)
class Feed:
    """An index partition, for as long as this process owns it."""

    partition: int
    view: View
    tell: Callable[[Drained | Refusal | Backlog], None]
    is_owned: Callable[[], bool] = lambda: True
    sink: str = ""
    written: bytes = b""
    committed: bytes = b""
    is_full: bool | None = None
    waiting: int = 0
    """The backlog when it was last measured."""
    found_times: list[float] = field(default_factory=list)
    """Of the new documents that are written and not yet committed."""
    refusals: list[Refusal] = field(default_factory=list)
    """They are told with the place that passes them, as a crash before that offers them again."""

    def backlog(self, most: int) -> int:
        return sum(1 for _ in islice(self.view.scan(QUEUE, self.committed), most))


class Drain:
    def __init__(
        self,
        open_sink: Callable[[], Sink] | None,
        control: Control,
        feeds: Callable[[], Sequence[Feed]],
        reject: Callable[[Rejection], None],
        commit_seconds: float,
        on_searchable: Callable[[list[float]], None],
    ) -> None:
        self._open_sink = open_sink
        self._control = control
        self._feeds = feeds
        self._reject = reject
        self._on_searchable = on_searchable
        self.commit_seconds = commit_seconds
        self._sink: Sink | None = None
        self._reindexed_at = 0.0
        self._committed_at = self._measured_at = 0.0
        self.written = 0
        self.outage: tuple[float, IndexUnreachable] | None = None

    @property
    def outage_text(self) -> str:
        return str(self.outage[1]) if self.outage else ""

    def is_done(self, feed: Feed) -> bool:
        return self._open_sink is None or (feed.sink == self._sink_name() and not feed.backlog(1))

    def unsearchable(self, feed: Feed) -> int:
        """Up to `FULL_BACKLOG`."""
        return 0 if self.is_done(feed) else feed.waiting

    def _sink_name(self) -> str:
        """An order to reindex gives the index a new name, under which nothing has been written yet."""
        return f"{self._sink.identity} {self._control.ordered_at('reindex')}" if self._sink else "none"

    async def run(self, stop: asyncio.Event) -> None:
        try:
            while not stop.is_set():
                self._report_backlogs()
                try:
                    more_to_write = await self._turn()
                except IndexUnreachable as error:
                    if self.outage is None:
                        self.outage = time.monotonic(), error
                        log.warning("%s; documents are kept until it is back", error)
                    await asyncio.sleep(_RETRY_SECONDS)
                    # A failure's traceback holds its batch in a cycle, and an idle process seldom collects.
                    gc.collect()
                else:
                    self.outage = None
                    with suppress(TimeoutError):
                        await asyncio.wait_for(stop.wait(), 0 if more_to_write else _POLL_SECONDS)
        finally:
            if self._sink is not None:
                self._sink.close()

    async def _turn(self) -> bool:
        if self._open_sink is None:
            return False
        if self._sink is None or self._reindexed_at != self._control.ordered_at("reindex"):
            if self._sink is not None:
                self._sink.close()
            self._reindexed_at = self._control.ordered_at("reindex")
            self._sink = self._open_sink()
        sink, name, more_to_write = self._sink, self._sink_name(), False

        feeds = list(self._feeds())
        for feed in feeds:
            if not feed.is_owned():
                continue
            if feed.sink != name:
                feed.sink = name
                feed.written = feed.committed = drained_place(feed.view, name)
            batch = take_batch(updates(feed.view, "", feed.written))
            if batch.updates:
                rejections = await asyncio.to_thread(write_batch, sink, batch.updates)
                feed.found_times += self._found_times(batch.updates, rejections)
                for rejection in rejections:
                    log.warning("the index refused %s: %s", rejection.document.url, rejection.cause)
                    await asyncio.to_thread(self._reject, rejection)
                    document = rejection.document
                    feed.refusals.append(Refusal(document.url, document.version, name, rejection.cause))
                feed.written, more_to_write = batch.place, more_to_write or batch.is_full
                self.written += len(batch.updates)

        waited = time.monotonic() - self._committed_at
        uncommitted = [feed for feed in feeds if feed.written != feed.committed]
        if uncommitted and waited > (_LONGEST_UNCOMMITTED_SECONDS if more_to_write else self.commit_seconds):
            await asyncio.to_thread(sink.commit)
            self._committed_at = time.monotonic()
            for feed in uncommitted:
                feed.committed = feed.written
                while feed.refusals:
                    feed.tell(feed.refusals.pop(0))
                feed.tell(Drained(0, name, feed.committed))
                if feed.found_times:
                    self._on_searchable(feed.found_times)
                    feed.found_times = []
        return more_to_write

    def _found_times(self, batch: Sequence[Update], rejections: Sequence[Rejection]) -> list[float]:
        """What an order to reindex writes again has been searchable before."""
        refused = {rejection.document.url for rejection in rejections}
        return [
            each.found_time
            for each in batch
            if each.found_time > self._reindexed_at and each.url not in refused
        ]

    def _report_backlogs(self) -> None:
        if time.monotonic() - self._measured_at < 1.0:
            return
        self._measured_at = time.monotonic()
        for feed in self._feeds():
            feed.waiting = feed.backlog(FULL_BACKLOG) if feed.sink else 0
            is_full = feed.waiting == FULL_BACKLOG
            if is_full != feed.is_full:
                feed.is_full = is_full
                feed.tell(Backlog(feed.partition, 0, is_full))
