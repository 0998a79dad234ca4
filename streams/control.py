"""What all partitions must agree on: the control records, folded together."""

from bisect import bisect_right
from collections import defaultdict
from typing import Any

import msgspec

from streams.config import Config, FetchConfig
from streams.records.control import (
    Activity,
    Backlog,
    Budget,
    ControlRecord,
    Order,
    OrderKind,
    ScopeRoot,
    Settings,
    TrustedHost,
)
from streams.urls.keys import host_of, host_prefix, url_key
from streams.urls.scope import Scope, key_ranges, passes_rules, site_of

POLITE_DELAY = FetchConfig().delay

_Judgement = Settings | ScopeRoot | TrustedHost | Order
"""A record that changes how stored URLs are judged."""


def control_key(record: ControlRecord) -> bytes:
    """A record replaces the previous one with its key."""
    match record:
        case ScopeRoot():
            subject = record.host + record.path
        case TrustedHost():
            subject = record.host
        case Order():
            subject = f"{record.kind} {record.target}"
        case Activity() | Backlog():
            subject = str(record.partition)
        case _:
            subject = ""
    return f"{type(record).__name__} {subject}".strip().encode()


class Control:
    def __init__(self) -> None:
        self.config = Config()
        self.settings: Settings | None = None
        self.scope = Scope()
        self.budget: Budget | None = None
        self.activities: dict[int, Activity] = {}
        self.backlogs: dict[int, Backlog] = {}
        self.position = -1
        self._trusted_since: dict[str, float] = {}
        self._orders: dict[str, dict[str, float]] = defaultdict(dict)
        self._fast_sites: frozenset[str] | None = None
        self._judgements: list[tuple[int, _Judgement]] = []

    def apply(self, record: ControlRecord, position: int) -> None:
        """Records must come in the order of their positions."""
        self.position = position
        match record:
            case Activity():
                _keep_newer(self.activities, record)
            case Backlog():
                _keep_newer(self.backlogs, record)
            case Budget():
                if self.budget is None or record.version > self.budget.version:
                    self.budget = record
            case Order(kind="rank" | "reindex"):
                self._orders[record.kind][record.target] = record.time
            case _:
                self._apply_judgement(record)
                self._judgements.append((position, record))

    def _apply_judgement(self, record: _Judgement) -> None:
        match record:
            case Settings():
                self.config = msgspec.json.decode(record.values, type=Config)
                self.settings = record
                fast_hosts = self.config.fetch.fast_hosts
                self._fast_sites = None if fast_hosts is None else frozenset(map(site_of, fast_hosts))
            case ScopeRoot():
                self.scope.add(record)
            case TrustedHost():
                self._trusted_since[record.host] = record.time
            case Order():
                self._orders[record.kind][record.target] = record.time

    def covers(self, url: str) -> bool:
        crawl = self.config.crawl
        return self.scope.contains(url, crawl.scope) and passes_rules(url, crawl)

    def trusts(self, host: str) -> bool:
        return host in self._trusted_since

    def access_changed(self, host: str) -> float:
        """When the address guard or the limits may last have been relaxed for a host."""
        return max(self.settings.time if self.settings else 0.0, self._trusted_since.get(host, 0.0))

    def pace(self, host: str) -> tuple[float, int]:
        """The delay and the number of connections for a host."""
        fetch = self.config.fetch
        may_be_fast = self._fast_sites is None or site_of(host) in self._fast_sites
        return fetch.delay if may_be_fast else max(fetch.delay, POLITE_DELAY), fetch.connections_per_host

    def ordered_at(self, kind: OrderKind, url: str = "") -> float:
        """The time of the latest order that covers the URL, or zero."""
        orders = self._orders[kind]
        if not orders:
            return 0.0
        return max(orders.get(target, 0.0) for target in ("", url, url and host_of(url)))

    @property
    def index_is_behind(self) -> bool:
        return any(backlog.full for backlog in self.backlogs.values())

    def next_rescan(self, after: int) -> tuple[int, list[bytes]] | None:
        """The first change past a position, with the prefixes of the keys that it bears on."""
        index = bisect_right(self._judgements, after, key=lambda entry: entry[0])
        if index == len(self._judgements):
            return None
        position, record = self._judgements[index]
        match record:
            case ScopeRoot():
                return position, key_ranges(record.host, self.config.crawl.scope)
            case TrustedHost():
                return position, [host_prefix(record.host)]
            case Order() if record.target:
                return position, [(url_key if "/" in record.target else host_prefix)(record.target)]
        return position, [b""]


def _keep_newer(by_partition: dict[int, Any], record: Activity | Backlog) -> None:
    held = by_partition.get(record.partition)
    if held is None or record.version >= held.version:
        by_partition[record.partition] = record
