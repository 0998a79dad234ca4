"""Parses in child processes, so that a page that hangs, crashes or eats memory costs only itself.

The pool looks at its children on a timer rather than whenever one has written. One look then serves
many pages, and neither side is woken for each.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from typing import Self

from streams.config import Config
from streams.records.fetching import FetchedContent, ParseResult
from streams.runtime.parsing.lane import Lane

_LOOK_SECONDS = 0.01
# A longer gap means that this process was stopped or starved, and probably the child as well.
_LONGEST_GAP_SECONDS = 1.0


class ParserPool:
    """Belongs to one event loop. Results come in any order. Leaving it drops the pages still pending."""

    def __init__(self, config: Config, emit: Callable[[ParseResult], None]) -> None:
        self.pending = 0
        self.pending_bytes = 0
        self._emit = emit
        self._lanes = [Lane(config, self._finish) for _ in range(config.parse.processes)]
        self._waiting: deque[FetchedContent] = deque()
        self._timer: asyncio.TimerHandle | None = None
        self._looked_at = 0.0
        self._settled = asyncio.Event()
        self._failure: Exception | None = None

    async def __aenter__(self) -> Self:
        self._loop = asyncio.get_running_loop()
        # It loads while the first pages are fetched. The others start when there is work for them.
        self._lanes[0].start()
        return self

    async def __aexit__(self, *exception: object) -> None:
        if self._timer:
            self._timer.cancel()
        for lane in self._lanes:
            lane.stop()

    def submit(self, content: FetchedContent) -> None:
        """Never blocks or raises. The caller keeps `pending_bytes` within bounds."""
        if self._failure:
            return
        visit = content.visit
        needs_parser = (
            visit.outcome == "ok" or visit.location or visit.sitemaps or "x-robots-tag" in content.headers
        )
        if not needs_parser:
            try:
                self._emit(ParseResult(content.url, visit))
            except Exception as error:
                self._fail(error)
            return
        self.pending += 1
        self.pending_bytes += len(content.body)
        self._waiting.append(content)
        if self._timer is None:
            self._looked_at = time.monotonic()
            self._timer = self._loop.call_later(0, self._look)

    async def drain(self) -> None:
        """Wait until every page submitted has been emitted. Raises as `raise_if_failed` does."""
        while self.pending and not self._failure:
            self._settled.clear()
            await self._settled.wait()
        self.raise_if_failed()

    def raise_if_failed(self) -> None:
        """Raise what `emit` raised, or a CrawlError if no child can start."""
        if self._failure:
            raise self._failure

    def _look(self) -> None:
        now = time.monotonic()
        elapsed, self._looked_at = min(now - self._looked_at, _LONGEST_GAP_SECONDS), now
        try:
            for lane in self._lanes:
                lane.collect(elapsed)
            self._deal()
            for lane in self._lanes:
                lane.send()
        except Exception as error:
            self._fail(error)
        if self.pending and not self._failure:
            self._timer = self._loop.call_later(_LOOK_SECONDS, self._look)
        else:
            self._timer = None
            self._settled.set()

    def _deal(self) -> None:
        while self._waiting and (lanes := [lane for lane in self._lanes if lane.has_room]):
            min(lanes, key=lambda lane: len(lane.pages)).add(self._waiting.popleft())

    def _finish(self, content: FetchedContent, result: ParseResult) -> None:
        self.pending -= 1
        self.pending_bytes -= len(content.body)
        self._emit(result)

    def _fail(self, error: Exception) -> None:
        self._failure = self._failure or error
        self._settled.set()
