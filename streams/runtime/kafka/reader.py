"""Reads a crawl on a cluster by asking its workers."""

import time
import uuid
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import msgspec

from streams.control import Control
from streams.errors import CrawlError
from streams.index.sink import Hit
from streams.monitor.reader import Query, Reader, T
from streams.monitor.status import STATEFUL_STAGES, PartitionState, Snapshot, Status, summarise
from streams.runtime.kafka import questions
from streams.runtime.kafka.broadcast import CONTROL, catch_up
from streams.runtime.kafka.cluster import ROLE_INPUTS, Cluster
from streams.runtime.kafka.lag import Offsets, read_offsets
from streams.runtime.kafka.outbound import Outbound
from streams.runtime.kafka.questions import Answer, Question
from streams.runtime.kafka.tailing import Tail
from streams.topics import Topic

_ASK_AGAIN_SECONDS = 2.0
_PATIENCE_SECONDS = 30.0
_ROLL_CALL_SECONDS = 2.0
_STRAGGLER_SECONDS = 0.15


class ClusterReader(Reader):
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._counts = cluster.require_crawl()
        self.partitions = self._counts[Topic.INJECTED]
        self._outbound = Outbound(cluster)
        self._replies = Tail(cluster, cluster.end_offsets([(Topic.REPLIES, 0)]))
        self._last_probe: Offsets | None = None

    @cached_property
    def control(self) -> Control:  # type: ignore[override]
        return catch_up(self._cluster, Control())

    def _ask(self, question: Question) -> None:
        self._outbound.send(Topic.QUERIES, 0, None, msgspec.json.encode(question))
        self._outbound.flush()

    def _answers(self, question: Question, seconds: float) -> list[Answer]:
        messages = self._replies.poll(max(0.0, seconds))
        ours = (message.value() or b"" for message in messages if message.key() == question.id.encode())
        return [msgspec.json.decode(value, type=Answer) for value in ours]

    def _ask_owner(self, stage: str, about: str, partition: int, **details: Any) -> Answer:
        question = Question(uuid.uuid4().hex, about, partition, **details)
        give_up_at = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < give_up_at:
            self._ask(question)
            again_at = time.monotonic() + _ASK_AGAIN_SECONDS
            while time.monotonic() < again_at:
                for answer in self._answers(question, again_at - time.monotonic()):
                    if answer.error:
                        raise CrawlError(answer.error)
                    return answer
        raise CrawlError(
            f"no worker answers for partition {partition} of {self._cluster.topic(stage)}; "
            "one with that role must be running"
        )

    def scan(self, query: Query[T], partition: int, url: str, start: bytes) -> Iterator[tuple[bytes, T]]:
        while True:
            answer = self._ask_owner(query.stage, query.name, partition, subject=url, start=start)
            for key, row in answer.rows:
                yield key, msgspec.json.decode(row, type=query.row_type)
            if not (start := answer.resume_at):
                return

    def search(self, text: str, limit: int, access: tuple[str, ...] = ()) -> list[Hit]:
        answer = self._ask_owner("index", questions.SEARCH, 0, subject=text, limit=limit, access=access)
        return [msgspec.json.decode(row, type=Hit) for _, row in answer.rows]

    def _roll_call(self) -> tuple[list[Snapshot], dict[tuple[str, int], PartitionState]]:
        question = Question(uuid.uuid4().hex, questions.SNAPSHOT)
        self._ask(question)
        snapshots: list[Snapshot] = []
        states: dict[tuple[str, int], PartitionState] = {}
        deadline = time.monotonic() + _ROLL_CALL_SECONDS
        while time.monotonic() < deadline:
            for answer in self._answers(question, deadline - time.monotonic()):
                snapshots.append(msgspec.json.decode(answer.rows[0][1], type=Snapshot))
                states |= {(state.stage, state.partition): state for state in snapshots[-1].partitions}
            if len(states) == len(STATEFUL_STAGES) * self.partitions:
                deadline = min(deadline, time.monotonic() + _STRAGGLER_SECONDS)
        return snapshots, states

    def probe(self) -> Status:
        """Idle means that two probes in a row found no work, and that no record was written between."""
        offsets = read_offsets(self._cluster, self._counts)
        snapshots, states = self._roll_call()
        lag = {role: offsets.lag(topics) for role, topics in ROLE_INPUTS.items()}
        waiting_for = self._work_left(snapshots, states, lag, offsets.ends[CONTROL] - 1)
        previous, self._last_probe = self._last_probe, None if waiting_for else offsets
        if not waiting_for and previous != offsets:
            waiting_for = "records are still on their way"
        return summarise(states.values(), snapshots, lag, waiting_for)

    def status(self) -> Status:
        status = self.probe()
        return self.probe() if self._last_probe is not None and not status.idle else status

    def _work_left(
        self,
        snapshots: list[Snapshot],
        states: dict[tuple[str, int], PartitionState],
        lag: dict[str, int],
        control_position: int,
    ) -> str:
        if not snapshots:
            return "no worker is running"
        for stage in STATEFUL_STAGES:
            if unowned := [number for number in range(self.partitions) if (stage, number) not in states]:
                return f"no worker runs {stage} for partitions {', '.join(map(str, unowned))}"
        if behind := [f"{role} by {records:,}" for role, records in lag.items() if records]:
            return f"stages are behind: {', '.join(behind)}"
        for state in states.values():
            if state.stage == "crawldb" and not (state.idle and state.control_position >= control_position):
                return "URLs are being fetched" if state.leased else "crawldb has work left"
        if not all(state.idle for state in states.values()):
            return "documents are waiting to be searchable"
        return ""
