"""Commands for an embedded crawl. They go through its inbox, so they work whether or not it is running."""

import logging
from collections.abc import Iterable, Sequence

from msgspec import Struct

from streams.batching import batches
from streams.records.control import ControlRecord
from streams.records.fetching import Seed
from streams.records.pages import MergedPage
from streams.runtime.embedded.engine import Engine
from streams.runtime.embedded.folder import Folder
from streams.runtime.embedded.reader import FolderReader
from streams.runtime.locks import FolderInUse
from streams.stage import Conditions

log = logging.getLogger(__name__)

SEEDS_PER_BATCH = 2000


class FolderTarget:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder

    def reader(self) -> FolderReader:
        return FolderReader(self.folder)

    def inject(self, seeds: Iterable[Seed]) -> None:
        self._post(batches(seeds, SEEDS_PER_BATCH))

    def merge(self, pages: Iterable[MergedPage]) -> None:
        self._post(batches(pages, 500))

    def order(self, records: Iterable[ControlRecord]) -> None:
        self.folder.require()
        self._post([record] for record in records)

    def _post(self, groups: Iterable[Sequence[Struct]]) -> None:
        for records in groups:
            self.folder.post(records)
        if not self.settle():
            log.debug("the crawl that is running in %s takes it from here", self.folder.path)

    def settle(self, rank: bool = False) -> bool:
        """Do all that can be done without fetching. Returns False if a running crawl has the folder."""
        from streams.runtime.embedded.run import Run, take_post
        from streams.runtime.process import run_until_stopped

        try:
            with self.folder.open_for_writing() as database:
                engine = Engine(database)
                take_post(self.folder, engine)
                run = Run(self.folder, engine, lambda snapshot: None, engine.control.config.index)
                conditions = Conditions(
                    fetching=False, recrawl_until=0.0, rank_after_seconds=0.0 if rank else None
                )
                run_until_stopped(run.run(conditions), run.stop)
                if run.is_stopping:
                    raise KeyboardInterrupt
        except FolderInUse:
            return False
        return True
