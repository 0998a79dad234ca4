"""Counts what a process does."""

import os
import socket
import time
from collections import Counter, deque

from streams.monitor.status import PartitionState, Snapshot
from streams.records.fetching import FetchedContent

_RATE_SECONDS = 10.0


class Meter:
    def __init__(self, roles: list[str]) -> None:
        self.name = f"{socket.gethostname()}-{os.getpid()}"
        self.counters: Counter[str] = Counter()
        self._roles = roles
        self._readings = deque([(time.time(), 0)])

    def count_fetch(self, content: FetchedContent) -> None:
        counters, outcome = self.counters, content.visit.outcome
        counters[f"outcome_{outcome}"] += 1
        if outcome != "deferred":
            counters["fetches"] += 1
            counters["bytes"] += len(content.body)

    def snapshot(self, partitions: list[PartitionState]) -> Snapshot:
        now, fetches, readings = time.time(), self.counters["fetches"], self._readings
        while len(readings) > 1 and readings[1][0] < now - _RATE_SECONDS:
            readings.popleft()
        then, fetches_then = readings[0]
        readings.append((now, fetches))
        rate = (fetches - fetches_then) / max(now - then, 1e-3)
        return Snapshot(self.name, now, self._roles, dict(self.counters), round(rate, 1), partitions)
