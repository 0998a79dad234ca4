"""The crawl that a command is about: a folder, or a name on a cluster."""

from argparse import Namespace
from collections.abc import Iterable, Sequence
from typing import Protocol

from streams.cli.options import folder_path, given_values
from streams.config import Config
from streams.control import Control
from streams.errors import UsageError
from streams.monitor.reader import Reader
from streams.records.control import ControlRecord, Settings
from streams.records.fetching import Seed
from streams.records.pages import MergedPage
from streams.settings import to_config


class Target(Protocol):
    def reader(self) -> Reader: ...

    def control(self) -> Control:
        """An empty one if the crawl has yet to start."""

    def config(self) -> Config: ...

    def control_records(self) -> list[ControlRecord]: ...

    def restore(
        self, values: Settings, records: Sequence[ControlRecord], pages: Iterable[MergedPage]
    ) -> None: ...

    def adopt(self, seeds: Iterable[Seed], solr: str) -> None: ...

    def inject(self, seeds: Iterable[Seed]) -> None: ...

    def merge(self, pages: Iterable[MergedPage]) -> None: ...

    def order(self, records: Iterable[ControlRecord]) -> None: ...


def open_target(options: Namespace) -> tuple[Target, Config]:
    """The crawl, and the settings that the command itself was given."""
    config = to_config(given_values(options))
    if not config.kafka.brokers:
        from streams.runtime.embedded.folder import Folder
        from streams.runtime.embedded.target import FolderTarget

        if getattr(options, "kafka.name"):
            raise UsageError("--name names a crawl on a cluster; give --kafka HOST:PORT too")
        return FolderTarget(Folder(folder_path(options))), config
    from streams.runtime.kafka.cluster import Cluster
    from streams.runtime.kafka.target import ClusterTarget

    return ClusterTarget(Cluster(config.kafka)), config


def open_reader(options: Namespace) -> Reader:
    return open_target(options)[0].reader()
