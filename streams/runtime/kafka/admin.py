"""Kafka's admin requests, with full topic names. None needs a right on the cluster as a whole."""

import re
from collections.abc import Callable, Iterable
from concurrent.futures import wait
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic  # type: ignore[attr-defined]

from streams.runtime.kafka.plan import TopicPlan
from streams.runtime.kafka.refusals import DENIALS, Refusals

TIMEOUT_SECONDS = 10.0
_ATTEMPTS = 4
_POLL_SECONDS = 0.05
_NOT_THERE = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.LEADER_NOT_AVAILABLE)


class FoundTopic(NamedTuple):
    id: str
    partitions: int
    replicas: int
    forbidden: frozenset[str]
    """Those of "read", "write" and "delete" that this user may not do."""


class Admin:
    def __init__(self, settings: dict[str, Any], refusals: Refusals) -> None:
        self._client: Any = AdminClient(settings)
        self._refusals = refusals

    def _error(self, future: Any) -> Any:
        """Wait for the request, and return its error if it has one."""
        while True:
            is_done = bool(wait([future], _POLL_SECONDS).done)
            self._client.poll(0)
            if is_done and future.exception() is None:
                return None
            self._refusals.check()
            if is_done:
                return future.exception().args[0]

    def _result(self, future: Any, action: str) -> Any:
        if (error := self._error(future)) is not None:
            raise self._refusals.failure(error, action)
        return future.result()

    def _ask(self, request: Callable[[float], dict[Any, Any]]) -> dict[Any, Any]:
        # Several short waits, so that one lost request does not pass for a dead broker.
        for _ in range(_ATTEMPTS):
            futures = request(TIMEOUT_SECONDS / _ATTEMPTS)
            codes = {error.code() for error in map(self._error, futures.values()) if error is not None}
            if not codes & {KafkaError._TIMED_OUT, KafkaError._TRANSPORT}:
                break
        return futures

    def broker_count(self) -> int:
        futures = self._ask(lambda seconds: {"": self._client.describe_cluster(request_timeout=seconds)})
        return len(self._result(futures[""], "list its brokers").nodes)

    def describe_topics(self, names: Iterable[str]) -> dict[str, FoundTopic]:
        """Those that exist. Unlike a listing, this tells a hidden topic from a missing one."""
        wanted = TopicCollection(list(names))
        futures = self._ask(
            lambda seconds: self._client.describe_topics(
                wanted, include_authorized_operations=True, request_timeout=seconds
            )
        )
        found = {}
        for name, future in futures.items():
            if (error := self._error(future)) is not None and error.code() in _NOT_THERE:
                continue
            topic = self._result(future, f"describe the topic {name}")
            if topic.partitions:
                replicas = min(len(partition.replicas) for partition in topic.partitions)
                identity = re.sub(r"\W", "", str(topic.topic_id))
                found[name] = FoundTopic(identity, len(topic.partitions), replicas, _forbidden(topic))
        return found

    def may_join(self, group: str) -> bool:
        """True unless the broker says otherwise: the group's coordinator may not be up yet."""
        future = self._client.describe_consumer_groups(
            [group], include_authorized_operations=True, request_timeout=TIMEOUT_SECONDS
        )[group]
        if (error := self._error(future)) is not None:
            return error.code() not in DENIALS
        return "read" not in _forbidden(future.result())

    def topic_settings(self, names: Iterable[str]) -> dict[str, dict[str, str]]:
        wanted = [ConfigResource("topic", name) for name in names]
        futures = self._client.describe_configs(wanted, request_timeout=TIMEOUT_SECONDS) if wanted else {}
        settings = {}
        for topic, future in futures.items():
            entries = self._result(future, f"describe the settings of the topic {topic.name}")
            settings[topic.name] = {name: each.value for name, each in entries.items() if each.value}
        return settings

    def create_topics(self, plans: Iterable[TopicPlan]) -> None:
        topics = [NewTopic(each.name, each.partitions, each.replicas, config=each.settings) for each in plans]
        for name, future in self._client.create_topics(topics, request_timeout=30).items():
            error = self._error(future)
            if error is not None and error.code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise self._refusals.failure(error, f"create the missing topic {name}")

    def delete_records(self, below: list[TopicPartition]) -> None:
        futures = self._client.delete_records(below, request_timeout=TIMEOUT_SECONDS)
        wait(futures.values())  # One partition's failure must not cut the others short.
        for place, future in futures.items():
            self._result(future, f"delete records from the topic {place.topic}")


def _forbidden(description: Any) -> frozenset[str]:
    """A broker that reports no operations is taken to allow all."""
    allowed = {operation.name.lower() for operation in description.authorized_operations or ()}
    return frozenset({"read", "write", "delete"} - allowed if allowed and "all" not in allowed else ())
