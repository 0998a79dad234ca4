"""The parse role of both runtimes: archives each response, and hands it to the parsers."""

import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

from streams.config import MEBIBYTE, Config
from streams.records.fetching import FetchedContent, ParseResult
from streams.runtime.parsers import ParserPool

if TYPE_CHECKING:
    from streams.warc.writer import WarcWriter

_MOST_WAITING_BYTES = 128 * MEBIBYTE


class ParseRole:
    def __init__(self, config: Config, emit: Callable[[ParseResult], None]) -> None:
        self._emit = emit
        self._pool = ParserPool(config, self._on_parsed)
        self._submitted_at: dict[tuple[str, int], float] = {}
        self._archive: WarcWriter | None = None
        if config.warc.dir:
            from streams.warc import writer

            self._archive = writer.WarcWriter(config)

    async def __aenter__(self) -> Self:
        await self._pool.__aenter__()
        return self

    async def __aexit__(self, *error: Any) -> None:
        try:
            await self._pool.__aexit__(*error)
        finally:
            if self._archive is not None:
                self._archive.close()

    @property
    def pending(self) -> int:
        return len(self._submitted_at)

    @property
    def is_overfull(self) -> bool:
        return self._pool.pending_bytes > _MOST_WAITING_BYTES

    @property
    def lag_seconds(self) -> float:
        """The age of the oldest response that is still waiting. Too many bytes count as endless lag."""
        if self.is_overfull:
            return math.inf
        now = time.monotonic()
        return now - next(iter(self._submitted_at.values()), now)

    def submit(self, content: FetchedContent) -> None:
        if self._archive is not None:
            self._archive.write(content)
        self._submitted_at[content.url, content.visit.lease] = time.monotonic()
        self._pool.submit(content)

    def _on_parsed(self, result: ParseResult) -> None:
        self._submitted_at.pop((result.url, result.visit.lease), None)
        self._emit(result)

    async def drain(self) -> None:
        await self._pool.drain()

    def sync(self) -> None:
        """Call this before results are committed."""
        self._pool.raise_if_failed()
        if self._archive is not None:
            self._archive.sync()
