"""The stages without state: inject, fetch and parse. Each is a consumer on a thread of its own."""

import asyncio
import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

from confluent_kafka import KafkaException, Message, TopicPartition

from streams.control import Control
from streams.errors import CrawlError
from streams.fetch.fetcher import Fetcher
from streams.monitor.meter import Meter
from streams.parse.stage import Parser
from streams.records.codec import UnreadableRecord
from streams.records.fetching import FetchedContent, Seed
from streams.runtime.kafka.cluster import ROLE_INPUTS, Cluster
from streams.runtime.kafka.gathering import Gathering
from streams.runtime.kafka.outbound import ANY_PARTITION, Outbound
from streams.stage import Output
from streams.topics import Topic, read_records
from streams.urls.keys import host_partition, url_partition
from streams.urls.seeds import parse_seed_message

log = logging.getLogger(__name__)

_IDLE_SECONDS = 0.2
_HAND_OVER_SECONDS = 3.0


class Relay(ABC):
    ROLE: str
    BATCH: int

    def __init__(self, cluster: Cluster, partitions: int, control: Control, meter: Meter) -> None:
        self._cluster = cluster
        self._partitions = partitions
        self._control = control
        self._meter = meter
        self._outbound = Outbound(cluster)
        self._consumer = cluster.consumer(self.ROLE)
        (self._topic,) = ROLE_INPUTS[self.ROLE]

    @abstractmethod
    def _handle(self, messages: Sequence[Message]) -> None: ...

    def _on_revoke(self, consumer: Any, partitions: list[TopicPartition]) -> None:  # noqa: B027
        pass

    async def run(self, stop: asyncio.Event) -> None:
        await asyncio.to_thread(self._consume, stop)

    def _consume(self, stop: asyncio.Event) -> None:
        consumer, gathering = self._consumer, Gathering()
        consumer.subscribe([self._cluster.topic(self._topic)], on_revoke=self._on_revoke)
        try:
            while not stop.is_set():
                first = consumer.poll(_IDLE_SECONDS)
                arrived = (
                    [first, *consumer.consume(self.BATCH, gathering.seconds)] if first is not None else []
                )
                for message in arrived:
                    if (error := message.error()) is not None and error.fatal():
                        raise CrawlError(f"{self.ROLE} cannot read from Kafka: {error.str()}")
                if messages := [message for message in arrived if message.error() is None]:
                    gathering.count(len(messages))
                    self._handle(messages)
                self._outbound.check()
        finally:
            consumer.close()

    def _commit(self, messages: Sequence[Message]) -> bool:
        ends = {
            (message.topic() or "", message.partition() or 0): message.offset() or 0 for message in messages
        }
        owned = {(place.topic, place.partition) for place in self._consumer.assignment()}
        offsets = [TopicPartition(*place, offset + 1) for place, offset in ends.items() if place in owned]
        for _ in range(50 if offsets else 0):
            try:
                self._consumer.commit(offsets=offsets, asynchronous=False)
            except KafkaException as error:
                log.debug("%s: commit refused: %s", self.ROLE, error)
                time.sleep(0.1)
            else:
                return True
        return False

    def _dead_letter(self, message: Any, cause: str) -> None:
        self._meter.counters["dead_letters"] += 1
        self._outbound.send_dead_letter(
            message.topic(), message.partition(), message.offset(), message.key(), message.value(), cause
        )

    def _records(self, messages: Sequence[Message]) -> Iterator[Any]:
        for message in messages:
            try:
                yield from read_records(self._topic, message.value())
            except UnreadableRecord as error:
                self._dead_letter(message, str(error))


class Injector(Relay):
    ROLE = "inject"
    BATCH = 5000

    def _handle(self, messages: Sequence[Message]) -> None:
        outputs = []
        for message in messages:
            causes = []
            for seed in parse_seed_message(message.value() or b""):
                if isinstance(seed, Seed):
                    # The message's own time, by which a replay is known. A producer's clock may be ahead.
                    seed.time = min(time.time(), max(0, message.timestamp()[1]) / 1000)
                    outputs.append(Output(Topic.INJECTED, url_partition(seed.url, self._partitions), seed))
                else:
                    causes.append(str(seed))
            if causes:
                log.warning("bad seed at offset %s of %s: %s", message.offset(), message.topic(), causes[0])
                self._dead_letter(message, "; ".join(causes[:10]))
        self._meter.counters["seeds"] += len(outputs)
        self._outbound.send_records(outputs)
        self._outbound.flush()
        self._commit(messages)


class ParseRelay(Relay):
    ROLE = "parse"
    BATCH = 100

    _parser: tuple[object, Parser] | None = None

    def _handle(self, messages: Sequence[Message]) -> None:
        config = self._control.config
        if self._parser is None or self._parser[0] is not config:
            self._parser = config, Parser(config)
        parse = self._parser[1].parse
        self._outbound.send_records(
            Output(Topic.PARSE_RESULTS, url_partition(content.url, self._partitions), parse(content))
            for content in self._records(messages)
        )
        self._outbound.flush()
        self._meter.counters["parses"] += len(messages)
        self._commit(messages)


class FetchRelay(Relay):
    """Commits on receipt, before any request is sent: no second fetcher can then get the same lease.

    If this one dies, crawldb issues the lease's URLs again.
    """

    ROLE = "fetch"
    BATCH = 2000

    async def run(self, stop: asyncio.Event) -> None:
        self._loop = asyncio.get_running_loop()
        async with Fetcher(self._control, self._emit) as self._fetcher:
            await super().run(stop)
        await asyncio.to_thread(self._outbound.flush)

    def _emit(self, content: FetchedContent) -> None:
        self._meter.count_fetch(content)
        self._outbound.send_records([Output(Topic.FETCHED_CONTENT, ANY_PARTITION, content)])

    def _handle(self, messages: Sequence[Message]) -> None:
        owned = {place.partition for place in self._consumer.assignment()}
        requests = list(self._records([message for message in messages if message.partition() in owned]))
        if len(requests) < len(messages):
            self._outbound.flush()
        if self._commit(messages):
            asyncio.run_coroutine_threadsafe(self._submit(requests), self._loop).result()

    async def _submit(self, requests: list[Any]) -> None:
        self._fetcher.submit(requests)

    def _on_revoke(self, consumer: Any, partitions: list[TopicPartition]) -> None:
        numbers = {place.partition for place in partitions}
        release = self._fetcher.release(
            lambda host: host_partition(host, self._partitions) in numbers, _HAND_OVER_SECONDS
        )
        asyncio.run_coroutine_threadsafe(release, self._loop).result()
