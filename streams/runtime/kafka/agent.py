"""Runs a stateful stage on Kafka. Each batch goes: changelog, RocksDB, outputs, acknowledgement."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from streams.config import MEBIBYTE
from streams.control import Control
from streams.errors import CrawlError
from streams.records.codec import UnreadableRecord
from streams.runtime.collector import collector_paused
from streams.runtime.disk import DiskWatch
from streams.runtime.kafka.changelog import EPOCH, Logged, Partition, changelog_headers, read_logged
from streams.runtime.kafka.cluster import Cluster, changelog_of
from streams.runtime.kafka.faust_internals import StageApp
from streams.runtime.kafka.gathering import Gathering
from streams.runtime.kafka.large_facts import Record
from streams.runtime.kafka.outbound import Outbound
from streams.runtime.kafka.parts import Joiner
from streams.runtime.kafka.registry import unframe
from streams.runtime.kafka.tailing import Tail
from streams.runtime.versions import epoch_of
from streams.stage import Conditions, Effects, Stage
from streams.topics import Topic, read_records

log = logging.getLogger(__name__)

_MOST_BUFFERED_BYTES = 8 * MEBIBYTE
_IDLE_SECONDS = 0.2
_ACKNOWLEDGE_SECONDS = 0.2
_WATERMARK_SECONDS = 60.0
_PROGRESS_SECONDS = 5.0


class Evicted(Exception):
    """Another worker has started a later epoch."""


@dataclass(eq=False)
class Owned:
    """A partition, for one epoch."""

    partition: Partition
    stage: Stage
    local_records: list[Any] = field(default_factory=list)
    logged_at: float = 0.0


class StageAgent:
    def __init__(
        self,
        kind: type[Stage],
        cluster: Cluster,
        partitions: int,
        folder: Path,
        control: Control,
        conditions: Callable[[], Conditions],
        disk: DiskWatch,
    ) -> None:
        self.name = kind.NAME
        self.owned: dict[int, Owned] = {}
        self._cluster = cluster
        self._conditions = conditions
        self._disk = disk
        self._changelog = changelog_of(kind.NAME)
        self._new_partition = partial(Partition, folder, kind, partitions, control)
        self._outbound = Outbound(cluster)
        self._app = StageApp(cluster, kind.NAME, kind.INPUTS, partitions, folder, self)
        self._open: dict[int, Partition] = {}
        self._assigned: set[int] = set()
        self._writing = asyncio.Lock()
        self._wake = asyncio.Event()
        self._failure: BaseException | None = None
        self._gathering = Gathering()
        self._forget_input()
        self._acknowledged_at = self._turned_at = self._reported_at = 0.0

    def _forget_input(self) -> None:
        self._buffer: list[Any] = []
        self._buffered_bytes = 0
        self._joiner = Joiner()
        self._inputs: dict[int, list[Any]] = defaultdict(list)
        # Offsets by source partition: decoded, dealt with, and committed.
        self._read_to: dict[Any, int] = {}
        self._positions: dict[Any, int] = {}
        self._acknowledged: dict[Any, int] = {}

    @property
    def wants_input(self) -> bool:
        """Input that is left unread shows as lag, which stops fetching on every worker."""
        return bool(self.owned) and self._buffered_bytes < _MOST_BUFFERED_BYTES and not self._disk.is_low

    @property
    def is_ready(self) -> bool:
        return self._app.is_restored

    @property
    def records_to_restore(self) -> int:
        tables: Any = self._app.tables
        return max(0, int(tables.recovery.active_remaining_total())) if self._app.is_assigned else 0

    def consumed(self, number: int) -> int:
        """The sum of a partition's input offsets, as far as their batches are committed."""
        return sum(at for source, at in self._positions.items() if source.partition == number)

    @property
    def gather_seconds(self) -> float:
        return self._gathering.seconds

    def receive(self, message: Any) -> None:
        if self._positions:
            self._buffer.append(message)
            self._buffered_bytes += len(message.value or b"")
            self._wake.set()

    def wake(self) -> None:
        self._wake.set()

    def partition(self, number: int) -> Partition:
        if self._failure is not None:
            raise self._failure
        if number not in self._open:
            self._open[number] = self._new_partition(number)
        return self._open[number]

    def keep_only(self, numbers: set[int]) -> None:
        for number in self._open.keys() - numbers:
            self._open.pop(number).close()

    async def suspend(self) -> None:
        self._assigned = set()
        async with self._writing:
            if self._positions != self._acknowledged:
                await self._acknowledge()
            self.owned = {}
            self._forget_input()

    def resume(self, numbers: set[int]) -> None:
        self._assigned = numbers
        self._wake.set()

    def fail(self, error: BaseException) -> None:
        self._failure = self._failure or error

    async def run(self, stop: asyncio.Event) -> None:
        starting = asyncio.create_task(self._app.start())
        try:
            while not stop.is_set():
                with suppress(TimeoutError):
                    async with asyncio.timeout(_IDLE_SECONDS):
                        await self._wake.wait()
                self._wake.clear()
                self._raise_if_failed(starting)
                self._report_restore()
                began = time.monotonic()
                async with self._writing:
                    await self._turn()
                await asyncio.sleep(began + self.gather_seconds - time.monotonic())
            await self.suspend()
        finally:
            self.owned, self._assigned, self._positions = {}, set(), {}
            await self._app.stop()
            starting.cancel()
            self.keep_only(set())

    def _raise_if_failed(self, starting: asyncio.Task[None]) -> None:
        failure = self._failure or self._app.crash_reason or (starting.done() and starting.exception())
        if failure:
            raise (
                failure
                if isinstance(failure, CrawlError)
                else CrawlError(f"{self.name} stopped: {failure!r}")
            )

    def _report_restore(self) -> None:
        is_time = time.monotonic() > self._reported_at + _PROGRESS_SECONDS
        if is_time and not self.is_ready and (left := self.records_to_restore):
            self._reported_at = time.monotonic()
            log.info("%s: restoring from the changelog, %s records to go", self.name, f"{left:,}")

    async def _turn(self) -> None:
        # After a long freeze the group may have moved on without this process having heard of it.
        froze = time.monotonic() - self._turned_at > self._cluster.config.session_seconds / 2
        if not self._assigned:
            return
        if not self._positions:
            self._positions = await self._app.source_positions()
            self._read_to = dict(self._positions)
        if (froze or not self.owned) and not await self._acknowledge():
            return
        self._turned_at = time.monotonic()
        try:
            await (self._process() if self.owned else self._take_over())
        except Evicted:
            log.warning("%s: another worker has taken over; this batch is dropped unacknowledged", self.name)
            self.owned = {}

    async def _take_over(self) -> None:
        partitions = [self.partition(number) for number in sorted(self._assigned)]
        epochs = {partition: partition.new_epoch() for partition in partitions}
        offsets = await self._log({partition: [(EPOCH, epoch)] for partition, epoch in epochs.items()})
        for partition, epoch in epochs.items():
            offset = offsets[partition]
            # The previous owner's last records may have landed after recovery ended.
            late = await self._read_changelog(partition, offset)
            partition.restore([*late, Logged(offset, epoch_of(partition.version), EPOCH, epoch)])
            if partition.epoch != epoch_of(partition.version):
                raise Evicted

        owned = {partition.number: Owned(partition, partition.new_stage()) for partition in partitions}
        for each in owned.values():
            self._begin(each).take_over(each.partition.take_over(), alone=False)
        await self._commit(list(owned.values()), watermark=False)
        self.owned = owned
        self._wake.set()
        log.info("%s: owns partitions %s", self.name, ", ".join(map(str, owned)))

    async def _process(self) -> None:
        messages, self._buffer, self._buffered_bytes = self._buffer, [], 0
        self._step(messages)
        await self._commit(list(self.owned.values()), watermark=True, must_flush=bool(messages))

        self._inputs.clear()
        self._positions = {tp: self._joiner.committable(tp, at) for tp, at in self._read_to.items()}
        if (
            self._positions != self._acknowledged
            and time.monotonic() > self._acknowledged_at + _ACKNOWLEDGE_SECONDS
        ):
            await self._acknowledge()

    @collector_paused()
    def _step(self, messages: list[Any]) -> None:
        for message in messages:
            self._read(message)
        self._gathering.count(sum(map(len, self._inputs.values())))
        conditions = self._conditions()
        for number, each in self.owned.items():
            local, each.local_records = each.local_records, []
            self._begin(each).step(self._inputs[number] + local, conditions)

    def _read(self, message: Any) -> None:
        """Records stay in `_inputs` until their batch has been committed."""
        self._read_to[message.tp] = message.offset + 1
        is_whole, value = self._joiner.join(message.tp, message.offset, message.headers, message.value)
        try:
            if is_whole:
                self._inputs[message.partition] += read_records(
                    Topic(self._cluster.short_name(message.topic)), unframe(self._cluster.config, value)
                )
        except UnreadableRecord as error:
            self._outbound.send_dead_letter(
                message.topic, message.partition, message.offset, message.key, value, str(error)
            )

    @staticmethod
    def _begin(owned: Owned) -> Stage:
        owned.partition.version += 1
        owned.stage.table.now, owned.stage.table.version = time.time(), owned.partition.version
        return owned.stage

    async def _commit(self, owned: Sequence[Owned], watermark: bool, must_flush: bool = False) -> None:
        batches = {}
        for each in owned:
            effects = each.stage.table.take_effects()
            batches[each] = each.partition.prepare(
                effects, watermark and self._needs_watermark(each, effects)
            )
        logged = {each.partition: batch.records for each, batch in batches.items() if batch.records}
        offsets = await self._log(logged)
        # Nothing is stored until every partition has proved to be still ours.
        foreign = {
            each: await self._foreign_records(each, len(logged[each]), offsets[each]) for each in logged
        }

        for each, batch in batches.items():
            partition = each.partition
            if batch.records:
                partition.commit(batch, offsets[partition], foreign[partition])
                each.logged_at = time.monotonic()
            elif batch.effects.derived:
                partition.commit(batch, partition.offset)
            if batch.effects.facts or batch.effects.derived:
                self._wake.set()

        outputs = [output for batch in batches.values() for output in batch.effects.outputs]
        if outputs or must_flush:
            self._outbound.send_records(outputs)
            await asyncio.to_thread(self._outbound.flush)

    @staticmethod
    def _needs_watermark(owned: Owned, effects: Effects) -> bool:
        """It rides with the next facts, or goes alone after a while to uncover others' writes."""
        patience = 1.0 if owned.partition.owes_records else _WATERMARK_SECONDS
        return bool(effects.facts) or time.monotonic() - owned.logged_at > patience

    async def _log(self, batches: Mapping[Partition, list[Record]]) -> dict[Partition, int]:
        """Write to the changelog, and return the offset of each partition's last record."""
        offsets: dict[Partition, int] = {}
        for partition, records in batches.items():
            send = partial(self._outbound.send, self._changelog, partition.number)
            headers = changelog_headers(partition.version)
            for key, value in records[:-1]:
                send(key, value, headers)
            send(*records[-1], headers, partial(offsets.__setitem__, partition))
        if batches:
            await asyncio.to_thread(self._outbound.flush)
        return offsets

    async def _foreign_records(self, partition: Partition, own_count: int, last_offset: int) -> list[Logged]:
        """Others have written to the changelog if the offsets have moved further than our records explain."""
        if last_offset == partition.offset + own_count:
            return []
        records = await self._read_changelog(partition, last_offset)
        if any(record.key == EPOCH and record.epoch > partition.epoch for record in records):
            raise Evicted
        return [record for record in records if record.epoch != partition.epoch]

    async def _read_changelog(self, partition: Partition, end: int) -> list[Logged]:
        """The records that RocksDB does not hold yet, up to an offset."""
        place, start = (self._changelog, partition.number), partition.offset + 1

        def read() -> list[Logged]:
            with Tail(self._cluster, {place: start}) as tail:
                messages: Any = list(tail.read_to({place: end}))
            records = (
                read_logged(each.offset(), each.key(), each.value(), each.headers() or ())
                for each in messages
            )
            return [record for record in records if record.offset < end]

        return await asyncio.to_thread(read) if start < end else []

    async def _acknowledge(self) -> bool:
        positions, self._acknowledged_at = dict(self._positions), time.monotonic()
        if accepted := await self._app.commit_offsets(positions):
            self._acknowledged = positions
        return accepted
