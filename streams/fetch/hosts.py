"""The hosts that the fetcher is working on, or has lately asked."""

import asyncio
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from streams.fetch.pacing import Pace
from streams.records.fetching import FetchRequest

# A host outlives its delay by this much, so that its next lease still meets its back-off.
_LINGER_SECONDS = 60.0


class Detour(NamedTuple):
    """How far the redirects of a robots.txt were followed when a lease ran out."""

    url: str
    hops: int


@dataclass(slots=True, eq=False)
class Host:
    name: str
    terms: FetchRequest  # The latest request, whose delay also binds visitors from other hosts.
    pace: Pace = field(default_factory=Pace)
    queue: deque[FetchRequest] = field(default_factory=deque)
    leases: dict[int, float] = field(default_factory=dict)  # Those this fetcher may work, with deadlines.
    workers: set[object] = field(default_factory=set)
    waiting: int = 0  # Requests in the line for a turn.
    line: asyncio.Lock = field(default_factory=asyncio.Lock)
    request_ended: asyncio.Event | None = None  # What the first in line waits on.
    robots_loads: dict[str, asyncio.Event] = field(default_factory=dict)
    robots_detours: dict[str, Detour] = field(default_factory=dict)

    def is_forgettable(self, now: float) -> bool:
        is_busy = self.queue or self.leases or self.workers or self.waiting or self.pace.in_flight
        return not is_busy and self.pace.next_allowed(self.terms) + _LINGER_SECONDS < now


class Hosts:
    def __init__(self) -> None:
        self._by_name: dict[str, Host] = {}

    def __iter__(self) -> Iterator[Host]:
        return iter(list(self._by_name.values()))

    def get(self, name: str, terms: FetchRequest) -> Host:
        """The host, which starts out under these terms if it is new."""
        host = self._by_name.get(name)
        if host is None:
            host = self._by_name[name] = Host(name, terms)
        return host

    def forget_idle(self, now: float) -> None:
        for host in self:
            if host.leases:
                host.leases = {lease: deadline for lease, deadline in host.leases.items() if deadline >= now}
            if host.is_forgettable(now):
                del self._by_name[host.name]
