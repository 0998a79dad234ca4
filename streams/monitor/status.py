"""What workers say about themselves, and the status of the crawl that this adds up to."""

from collections import Counter
from collections.abc import Iterable
from typing import get_args

from msgspec import Struct, field

from streams.crawldb import keys
from streams.crawldb.stage import CrawlDb
from streams.records.pages import FetchStatus

STATUSES: tuple[str, ...] = (*get_args(FetchStatus), "duplicate")
STATEFUL_STAGES = ("crawldb", "dedup", "index")


class PartitionState(Struct, omit_defaults=True):
    stage: str
    partition: int
    idle: bool
    tally: dict[str, int] = field(default_factory=dict)
    leased: int = 0
    next_fetch_time: float | None = None
    unranked: bool = False
    control_position: int = -1


class Snapshot(Struct):
    worker: str
    time: float
    roles: list[str]
    counters: dict[str, int]
    pages_per_second: float
    partitions: list[PartitionState]


class WorkerStatus(Struct):
    worker: str
    roles: list[str]
    partitions: dict[str, list[int]]
    counters: dict[str, int]
    pages_per_second: float


class Status(Struct):
    idle: bool
    waiting_for: str
    total: int
    by_status: dict[str, int]
    by_reason: dict[str, int]
    dropped: dict[str, int]
    documents: int
    held_deletes: int
    leased: int
    unranked: bool
    next_fetch_time: float | None
    pages_per_second: float
    workers: list[WorkerStatus]
    lag: dict[str, int]


def crawldb_state(stage: CrawlDb) -> PartitionState:
    graph = stage.graph
    times = (graph.first_due(keys.RETRY), graph.first_due(keys.RECRAWL), stage.frontier.next_resumption)
    return PartitionState(
        stage=stage.NAME,
        partition=stage.table.partition,
        idle=stage.is_idle,
        tally=dict(+graph.tally),
        leased=stage.frontier.leased_count,
        next_fetch_time=min(filter(None, times), default=None),
        unranked=graph.first_due(keys.RESCORE) is not None,
        control_position=stage.control_position,
    )


def by_status(tally: Counter[str]) -> dict[str, int]:
    return {status: tally[status] for status in STATUSES if tally[status]}


def named(tally: dict[str, int], kind: str) -> dict[str, int]:
    """The counters of one kind, such as `reason`, by the rest of their names."""
    return {
        name.partition(" ")[2]: count for name, count in sorted(tally.items()) if name.startswith(f"{kind} ")
    }


def summarise(
    states: Iterable[PartitionState], snapshots: list[Snapshot], lag: dict[str, int], waiting_for: str
) -> Status:
    states = list(states)
    tally = sum((Counter(state.tally) for state in states), Counter[str]())
    statuses = by_status(tally)
    return Status(
        idle=not waiting_for,
        waiting_for=waiting_for,
        total=sum(statuses.values()),
        by_status=statuses,
        by_reason=named(tally, "reason"),
        dropped=named(tally, "dropped"),
        documents=tally["documents"],
        held_deletes=tally["held"],
        leased=sum(state.leased for state in states),
        unranked=any(state.unranked for state in states),
        next_fetch_time=min(filter(None, (state.next_fetch_time for state in states)), default=None),
        pages_per_second=sum(snapshot.pages_per_second for snapshot in snapshots),
        workers=[_worker_status(snapshot) for snapshot in sorted(snapshots, key=lambda each: each.worker)],
        lag=lag,
    )


def _worker_status(snapshot: Snapshot) -> WorkerStatus:
    partitions: dict[str, list[int]] = {}
    for state in snapshot.partitions:
        partitions.setdefault(state.stage, []).append(state.partition)
    return WorkerStatus(
        snapshot.worker, snapshot.roles, partitions, snapshot.counters, snapshot.pages_per_second
    )
