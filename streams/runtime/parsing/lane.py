"""One line of pages through one child, which is replaced when it dies or passes a limit.

A child answers in order, so it is always at work on the first page that has no answer.
"""

from collections import deque
from collections.abc import Callable

from msgspec.msgpack import Decoder, decode

from streams.config import MEBIBYTE, Config
from streams.errors import CrawlError
from streams.parse.failures import out_of_memory, out_of_time, rejected
from streams.records.fetching import FetchedContent, ParseResult
from streams.runtime.parsing.frames import frame_parts, page_parts
from streams.runtime.parsing.process import Process

# Enough to keep a child busy while the event loop works on a batch.
_WINDOW_PAGES = 512
_WINDOW_BYTES = 16 * MEBIBYTE
_START_SECONDS = 120.0
_START_ATTEMPTS = 3
_MEMORY_CHECK_SECONDS = 0.04

_decode_result = Decoder(ParseResult).decode


class Lane:
    def __init__(self, config: Config, finish: Callable[[FetchedContent, ParseResult], None]) -> None:
        self._config = config
        self._finish = finish
        self._process: Process | None = None
        self.pages: deque[FetchedContent] = deque()
        self._bytes = 0
        self._failed_starts = 0
        self._is_ready = False
        self._is_second_try = False
        self._silent_seconds = 0.0
        self._unchecked_seconds = 0.0

    @property
    def has_room(self) -> bool:
        return len(self.pages) < _WINDOW_PAGES and self._bytes < _WINDOW_BYTES

    def start(self) -> Process:
        try:
            self._process = process = Process()
        except OSError as error:
            raise CrawlError(f"a parser process cannot start: {error}") from error
        self._is_ready, self._silent_seconds = False, 0.0
        process.queue(frame_parts(self._config))
        for content in self.pages:
            process.queue(page_parts(content))
        process.send()
        return process

    def stop(self) -> str:
        process, self._process = self._process, None
        return process.end() if process else ""

    def add(self, content: FetchedContent) -> None:
        (self._process or self.start()).queue(page_parts(content))
        self.pages.append(content)
        self._bytes += len(content.body)

    def send(self) -> None:
        if self._process:
            self._process.send()

    def collect(self, elapsed: float) -> None:
        """Hand on the results that have arrived, and enforce the limits."""
        if not self.pages:
            return
        process = self._process or self.start()
        was_heard, frames = process.receive()
        self._silent_seconds = 0.0 if was_heard else self._silent_seconds + elapsed
        for frame in frames:
            if self._is_ready:
                self._settle(_decode_result(frame))
            elif problem := decode(frame, type=str):
                raise CrawlError(f"a parser process cannot start: {problem}")
            else:
                self._is_ready, self._failed_starts = True, 0
        if not self._is_ready:
            self._watch_start(process)
        elif self.pages:
            self._watch_parse(process, elapsed)
        elif process.has_ended:
            self.stop()

    def _settle(self, result: ParseResult) -> None:
        content = self.pages.popleft()
        self._is_second_try = False
        self._bytes -= len(content.body)
        self._finish(content, result)

    def _watch_start(self, process: Process) -> None:
        if self._silent_seconds > _START_SECONDS:
            raise CrawlError(f"a parser process did not start in {_START_SECONDS:g} seconds")
        if process.has_ended:
            ending = self.stop()
            self._failed_starts += 1
            if self._failed_starts >= _START_ATTEMPTS:
                raise CrawlError(f"a parser process cannot start: it ends with {ending}")

    def _watch_parse(self, process: Process, elapsed: float) -> None:
        limits, content = self._config.parse, self.pages[0]
        if process.has_ended:
            detail = f"the parser process ended with {self.stop()}"
            self._retry_or_blame(rejected(content, "parse_crashed", detail))
        elif self._is_too_large(process, elapsed):
            self.stop()
            self._retry_or_blame(out_of_memory(content, limits))
        elif self._silent_seconds > limits.timeout_seconds:
            self.stop()
            self._settle(out_of_time(content, limits))

    def _retry_or_blame(self, result: ParseResult) -> None:
        """Earlier pages may have done the harm. So this one goes first in a new child, once."""
        if self._is_second_try:
            self._settle(result)
        else:
            self._is_second_try = True

    def _is_too_large(self, process: Process, elapsed: float) -> bool:
        self._unchecked_seconds += elapsed
        if self._unchecked_seconds < _MEMORY_CHECK_SECONDS:
            return False
        self._unchecked_seconds = 0.0
        return process.resident_bytes() > self._config.parse.max_memory_bytes
