"""Reads an embedded crawl's folder, also while the crawl runs."""

import time
from collections.abc import Iterator

import msgspec

from streams.crawldb import keys
from streams.crawldb.stage import CrawlDb
from streams.errors import CrawlError
from streams.index.sink import Hit
from streams.monitor.reader import Query, Reader, T
from streams.monitor.status import Snapshot, Status, crawldb_state, summarise
from streams.runtime.embedded.engine import read_control
from streams.runtime.embedded.folder import Folder
from streams.runtime.storage import DEFAULT_FAMILY
from streams.stage import Table

_SNAPSHOT_LIFE_SECONDS = 5.0


class FolderReader(Reader):
    """Sees the crawl as it was when the reader was made."""

    partitions = 1

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self.database = folder.open_for_reading()
        self.control = read_control(self.database.views[DEFAULT_FAMILY])

    def scan(self, query: Query[T], partition: int, url: str, start: bytes) -> Iterator[tuple[bytes, T]]:
        for key, row in query.read(self.database.views[query.stage], url, start):
            if row is not None:
                yield key, row

    def status(self) -> Status:
        has_post, posted_at = bool(self._folder.posted()), self._folder.inbox.stat().st_mtime
        if snapshot := self._running():
            is_idle = snapshot.partitions[0].idle and not has_post and snapshot.time > posted_at
            waiting_for = "" if is_idle else "the crawl is running"
            return summarise(snapshot.partitions, [snapshot], {}, waiting_for)
        view, now = self.database.views[CrawlDb.NAME], time.time()
        state = crawldb_state(CrawlDb(Table(view, 0, 1, now), self.control))
        limit = self.config.crawl.max_pages
        has_queue = any(view.scan(keys.READY)) and (limit is None or state.tally.get("spent", 0) < limit)
        if has_queue:
            state.next_fetch_time = now
        is_due = has_post or (state.next_fetch_time is not None and state.next_fetch_time <= now)
        return summarise([state], [], {}, "URLs are due, and no crawl is running" if is_due else "")

    def _running(self) -> Snapshot | None:
        try:
            snapshot = msgspec.json.decode(self._folder.snapshot.read_bytes(), type=Snapshot)
        except (FileNotFoundError, msgspec.DecodeError):
            return None
        return snapshot if snapshot.time > time.time() - _SNAPSHOT_LIFE_SECONDS else None

    def search(self, text: str, limit: int, access: tuple[str, ...] = ()) -> list[Hit]:
        index = self.config.index
        if not index.enabled:
            raise CrawlError(
                f"the crawl in {self._folder.path} keeps no search index; `streamcrawl reindex` builds one"
            )
        if index.writer:
            raise CrawlError(
                f"the crawl writes through the plugin {index.writer!r}, which cannot be searched from here"
            )
        if index.solr:
            from streams.index.solr import SolrIndex

            return SolrIndex(index).search(text, limit, access)
        from streams.index.builtin import search

        return search(self._folder.index, text, limit, access)
