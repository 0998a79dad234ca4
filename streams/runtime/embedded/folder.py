"""The folder of an embedded crawl."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from streams.errors import CrawlError
from streams.read_only import read_untouched
from streams.records.rows import to_named_row
from streams.runtime.formats import is_marked, mark
from streams.runtime.locks import await_turn, lock_folder
from streams.runtime.storage import DEFAULT_FAMILY, Database

FAMILIES = (DEFAULT_FAMILY, "crawldb", "dedup", "index")

_KIND = "crawl folder"
_POSTED = ".msgpack"


def write_atomically(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.write_bytes(content)
    draft.replace(path)


@dataclass(frozen=True)
class Folder:
    path: Path

    @property
    def index(self) -> Path:
        return self.path / "index"

    @property
    def inbox(self) -> Path:
        """Records that other commands have left for the crawl."""
        return self.path / "inbox"

    @property
    def snapshot(self) -> Path:
        """What a running crawl last said about itself."""
        return self.path / "running.json"

    @property
    def last_snapshot(self) -> Path:
        """What the latest crawl said as it ended."""
        return self.path / "ended.json"

    @property
    def _state(self) -> Path:
        return self.path / "state"

    def exists(self) -> bool:
        if is_marked(self.path, _KIND):
            return True
        for part in (self._state, self.index, self.inbox):
            if part.exists():
                raise CrawlError(f"{self.path} is not a crawl folder, and has a {part.name!r} of its own")
        return False

    def has_state(self) -> bool:
        return self.exists() and self._state.exists()

    def require(self) -> None:
        if not self.has_state():
            raise CrawlError(f"there is no crawl in {self.path}; start one with `streamcrawl crawl URL`")

    def create(self) -> None:
        if not self.exists():
            mark(self.path, _KIND)
        self.inbox.mkdir(exist_ok=True)

    @contextmanager
    def open_for_writing(self, to_crawl: bool = False) -> Iterator[Database]:
        """Waits for another command's turn to end. Raises `FolderInUse` if a crawl is running."""
        self.create()
        turn = ExitStack()
        turn.enter_context(await_turn(self.path))
        with turn, lock_folder(self.path, "crawl"):
            if to_crawl:
                turn.close()
            if not self._state.exists():
                # RocksDB is created in steps, and readers must find all of it or nothing.
                draft = self.path / ".streamcrawl-state"
                Database(draft, FAMILIES).close()
                draft.rename(self._state)
            database = Database(self._state, FAMILIES)
            try:
                yield database
            finally:
                self.snapshot.unlink(missing_ok=True)
                database.close()

    def open_for_reading(self) -> Database:
        """The state as it is at this moment, even while a crawl writes to it."""
        self.require()
        return read_untouched(
            self._state,
            is_hidden=lambda name: name == "rocksdict-config.json",
            read=lambda links: Database(links, FAMILIES, read_only=True),
        )

    def post(self, records: Sequence[Struct]) -> Path:
        """Leave records of one kind in the inbox. Returns the file, which goes once they are stored."""
        self.create()
        path = self.inbox / f"{time.time_ns()}-{os.getpid()}-{threading.get_ident()}{_POSTED}"
        write_atomically(path, to_named_row(records))
        return path

    def posted(self) -> list[Path]:
        return sorted(path for path in self.inbox.iterdir() if path.suffix == _POSTED)
