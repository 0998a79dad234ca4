"""Commands for a crawl on a cluster."""

from collections.abc import Iterable
from functools import cached_property

from streams.batching import batches
from streams.records.control import ControlRecord
from streams.records.fetching import Seed
from streams.records.pages import MergedPage
from streams.runtime.kafka.broadcast import publish
from streams.runtime.kafka.cluster import Cluster
from streams.runtime.kafka.outbound import ANY_PARTITION, Outbound
from streams.runtime.kafka.reader import ClusterReader
from streams.stage import Output
from streams.topics import Topic
from streams.urls.keys import url_key, url_partition
from streams.urls.seeds import seed_message


class ClusterTarget:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster

    @cached_property
    def _outbound(self) -> Outbound:
        return Outbound(self.cluster)

    @cached_property
    def _reader(self) -> ClusterReader:
        return ClusterReader(self.cluster)

    def reader(self) -> ClusterReader:
        return self._reader

    def inject(self, seeds: Iterable[Seed]) -> None:
        """Works before any worker has started."""
        self.cluster.create_topics([Topic.SEEDS])
        for seed in seeds:
            self._outbound.send(Topic.SEEDS, ANY_PARTITION, url_key(seed.url), seed_message(seed))
        self._outbound.flush()

    def merge(self, pages: Iterable[MergedPage]) -> None:
        partitions = self.cluster.require_crawl()[Topic.INJECTED]
        for batch in batches(pages, 500):
            self._outbound.send_records(
                Output(Topic.INJECTED, url_partition(each.page.url, partitions), each) for each in batch
            )
        self._outbound.flush()

    def order(self, records: Iterable[ControlRecord]) -> None:
        self.cluster.require_crawl()
        publish(self._outbound, records)
