"""A crawl's topics and groups on a Kafka cluster."""

import logging
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

from confluent_kafka import (
    Consumer,
    ConsumerGroupTopicPartitions,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec  # type: ignore[attr-defined]

from streams.config import DAY, HOUR, MINUTE, KafkaConfig
from streams.crawldb.stage import CrawlDb
from streams.dedup.stage import Dedup
from streams.errors import CrawlError, NoSuchCrawl, UsageError
from streams.index.stage import Index
from streams.monitor.status import STATEFUL_STAGES
from streams.topics import CHANGES_KEPT_SECONDS, Topic

DEFAULT_PARTITIONS = 6
TIMEOUT_SECONDS = 10.0
_METADATA_ATTEMPTS = 4

ROLE_INPUTS: dict[str, tuple[Topic, ...]] = {
    "inject": (Topic.SEEDS,),
    CrawlDb.NAME: CrawlDb.INPUTS,
    "fetch": (Topic.FETCH_REQUESTS,),
    "parse": (Topic.FETCHED_CONTENT,),
    Dedup.NAME: Dedup.INPUTS,
    Index.NAME: Index.INPUTS,
}

_SINGLE_PARTITION = (Topic.CONTROL, Topic.DEAD_LETTERS, Topic.METRICS, Topic.QUERIES, Topic.REPLIES)
_ANY_PARTITIONS = (Topic.SEEDS, Topic.DEAD_LETTERS)
_KEPT_SECONDS: dict[str, float] = {
    Topic.FETCH_REQUESTS: DAY,
    Topic.FETCHED_CONTENT: DAY,
    Topic.CHANGES: CHANGES_KEPT_SECONDS,
    Topic.DEAD_LETTERS: 30 * DAY,
    Topic.METRICS: DAY,
    Topic.QUERIES: 10 * MINUTE,
    Topic.REPLIES: 10 * MINUTE,
}
_USUALLY_KEPT_SECONDS = 30 * DAY

Place = tuple[str, int]
"""A topic, without the crawl's name, and a partition."""


def changelog_of(stage: str) -> str:
    return f"{stage}-changelog"


ALL_TOPICS = (*Topic, *map(changelog_of, STATEFUL_STAGES))


def _topic_settings(topic: str) -> dict[str, str]:
    settings: dict[str, object] = {"segment.ms": DAY * 1000}
    if topic == Topic.CONTROL or topic.endswith("-changelog"):
        # The lag leaves an owner time to notice and repair what an evicted worker wrote.
        settings |= {"cleanup.policy": "compact", "min.compaction.lag.ms": HOUR * 1000}
    else:
        kept = _KEPT_SECONDS.get(topic, _USUALLY_KEPT_SECONDS)
        settings |= {"retention.ms": int(kept * 1000), "segment.ms": int(min(kept, DAY) * 1000)}
    return {name: str(value) for name, value in settings.items()}


@dataclass(frozen=True)
class Cluster:
    config: KafkaConfig

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,199}", self.config.name):
            raise UsageError(
                f"--name {self.config.name!r}: a crawl's name is letters, digits, '.', '_' and '-'"
            )
        for broker in self.config.brokers.split(","):
            if not re.fullmatch(r"(\[[0-9a-fA-F:]+\]|[\w.-]+):\d{1,5}", broker.strip()):
                raise UsageError(f"--kafka {self.config.brokers!r}: give HOST:PORT, or several with commas")

    def topic(self, topic: str) -> str:
        return f"{self.config.name}.{topic}"

    def group(self, role: str) -> str:
        return f"{self.config.name}.{role}"

    def short_name(self, topic: str) -> str:
        return topic[len(self.config.name) + 1 :]

    def client_settings(self) -> dict[str, Any]:
        return {
            "bootstrap.servers": self.config.brokers,
            "client.id": "streamcrawl",
            "logger": logging.getLogger("librdkafka"),
            "socket.nagle.disable": True,
        }

    def consumer(self, role: str) -> Consumer:
        return Consumer(
            {
                **self.client_settings(),
                "group.id": self.group(role),
                "enable.auto.commit": False,
                "auto.offset.reset": "earliest",
                "partition.assignment.strategy": "cooperative-sticky",
                "session.timeout.ms": int(self.config.session_seconds * 1000),
                "heartbeat.interval.ms": 1000,
                # A batch may hold many pages that each use up the time limit of a parse.
                "max.poll.interval.ms": 4 * HOUR * 1000,
                "queued.max.messages.kbytes": 32 * 1024,
                "fetch.queue.backoff.ms": 20,
            }
        )

    @cached_property
    def _admin(self) -> AdminClient:
        return AdminClient(self.client_settings())

    def _failure(self, error: KafkaException) -> CrawlError:
        cause = error.args[0]
        if cause.code() in (KafkaError._TRANSPORT, KafkaError._TIMED_OUT, KafkaError._ALL_BROKERS_DOWN):
            return CrawlError(f"cannot reach Kafka at {self.config.brokers}: {cause.str()}")
        return CrawlError(f"Kafka at {self.config.brokers} refused a request: {cause.str()}")

    def _result(self, future: Any) -> Any:
        try:
            return future.result()
        except KafkaException as error:
            raise self._failure(error) from error

    def _metadata(self) -> Any:
        # Several short waits, so that one lost request does not pass for a dead broker.
        for _ in range(_METADATA_ATTEMPTS - 1):
            with suppress(KafkaException):
                return self._admin.list_topics(timeout=TIMEOUT_SECONDS / _METADATA_ATTEMPTS)
        try:
            return self._admin.list_topics(timeout=TIMEOUT_SECONDS / _METADATA_ATTEMPTS)
        except KafkaException as error:
            raise self._failure(error) from error

    def partition_counts(self) -> dict[str, int]:
        """For those of the crawl's topics that exist."""
        known = self._metadata().topics
        counts = {topic: known.get(self.topic(topic)) for topic in ALL_TOPICS}
        return {topic: len(found.partitions) for topic, found in counts.items() if found and found.partitions}

    def create_topics(self, topics: Iterable[str] = ALL_TOPICS) -> int:
        """Create those that are missing, and return the crawl's number of partitions."""
        replicas = min(3, len(self._metadata().brokers))
        counts = self.partition_counts()
        partitions = counts.get(Topic.INJECTED) or self.config.partitions or DEFAULT_PARTITIONS
        if self.config.partitions not in (None, partitions):
            raise UsageError(
                f"the crawl {self.config.name!r} has {partitions} partitions, not {self.config.partitions}"
            )
        wanted = {topic: 1 if topic in _SINGLE_PARTITION else partitions for topic in topics}
        missing = [
            NewTopic(self.topic(topic), count, replicas, config=_topic_settings(topic))
            for topic, count in wanted.items()
            if topic not in counts
        ]
        for future in self._admin.create_topics(missing, request_timeout=30).values() if missing else ():
            error: Any = future.exception()
            if error is not None and error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise self._failure(error)

        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not wanted.keys() <= counts.keys() and time.monotonic() < deadline:
            time.sleep(0.05)
            counts = self.partition_counts()
        for topic, count in wanted.items():
            if topic not in _ANY_PARTITIONS and counts.get(topic) != count:
                raise CrawlError(
                    f"{self.topic(topic)} has {counts.get(topic, 0)} partitions, but needs {count}"
                )
        return partitions

    def require_crawl(self) -> dict[str, int]:
        counts = self.partition_counts()
        if len(counts) < len(ALL_TOPICS):
            raise NoSuchCrawl(
                f"there is no crawl named {self.config.name!r} at {self.config.brokers}; "
                "`streamcrawl worker` starts one"
            )
        return counts

    def topic_id(self, topic: str) -> str:
        """It differs for a topic that was deleted and made again, or that is on another cluster."""
        (future,) = self._admin.describe_topics(TopicCollection([self.topic(topic)])).values()
        return re.sub(r"\W", "", str(self._result(future).topic_id))

    def start_offsets(self, places: Iterable[Place]) -> dict[Place, int]:
        return self._offsets(places, OffsetSpec.earliest())  # type: ignore[no-untyped-call]

    def end_offsets(self, places: Iterable[Place]) -> dict[Place, int]:
        return self._offsets(places, OffsetSpec.latest())  # type: ignore[no-untyped-call]

    def _offsets(self, places: Iterable[Place], which: Any) -> dict[Place, int]:
        wanted = {TopicPartition(self.topic(topic), partition): which for topic, partition in places}
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while True:
            found = self._admin.list_offsets(wanted, request_timeout=TIMEOUT_SECONDS) if wanted else {}
            # A partition that has just been made or moved has no leader for a moment.
            if not any(future.exception() for future in found.values()) or time.monotonic() > deadline:
                return {
                    (self.short_name(place.topic), place.partition): self._result(future).offset
                    for place, future in found.items()
                }
            time.sleep(0.1)

    def next_offsets(self, places_by_role: Mapping[str, list[Place]]) -> dict[Place, int]:
        """Where each role's group would go on reading."""
        answers = [
            self._admin.list_consumer_group_offsets(
                [ConsumerGroupTopicPartitions(self.group(role))], request_timeout=TIMEOUT_SECONDS
            )[self.group(role)]
            for role in places_by_role
        ]
        offsets = self.start_offsets(chain(*places_by_role.values()))
        for answer in answers:
            for committed in self._result(answer).topic_partitions:
                place = self.short_name(committed.topic), committed.partition
                if place in offsets:
                    offsets[place] = max(offsets[place], committed.offset)
        return offsets


def places_of(topics: Iterable[str], counts: Mapping[str, int]) -> list[Place]:
    return [(topic, partition) for topic in topics for partition in range(counts[topic])]
