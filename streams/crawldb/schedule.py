"""When a page is fetched again. The formulas are Nutch's, kept within the configured bounds."""

from typing import Literal, NamedTuple

from streams.config import HOUR, MINUTE, ScheduleConfig

Finding = Literal["modified", "unmodified", "unknown", "gone"]

RETRY_WAITS = (2.0, 8.0, 10.0 * MINUTE, 1.0 * HOUR, 6.0 * HOUR)

_ADAPTION = {"modified": 0.8, "unmodified": 1.4, "unknown": 1.0}
_GONE_GROWTH = 1.5
_SYNC_RATE = 0.3
_FORCED_SHARE = 0.9


class Plan(NamedTuple):
    interval: float
    wait: float


class Cadence(NamedTuple):
    """A page's starting interval: its seed's, an inherited one, or the configured one."""

    interval: float
    fixed: bool
    least: float | None = None
    most: float | None = None


def retry_wait(retries: int) -> float:
    return RETRY_WAITS[min(retries, len(RETRY_WAITS)) - 1]


def plan(interval: float, finding: Finding, age: float, cadence: Cadence, config: ScheduleConfig) -> Plan:
    """`age` is the time since a change was last noticed."""
    # An interval that someone asked for is honoured even outside the bounds.
    least = min(cadence.least or config.min_seconds, cadence.interval)
    most = max(cadence.most or config.max_seconds, cadence.interval)
    if finding == "gone":
        interval = (interval or cadence.interval) * _GONE_GROWTH
        if interval >= config.force_seconds:
            interval = config.force_seconds * _FORCED_SHARE
        interval = min(interval, most)
        return Plan(interval, interval)
    if cadence.fixed or config.mode == "fixed":
        return Plan(cadence.interval, cadence.interval)

    interval = min(max((interval or cadence.interval) * _ADAPTION[finding], age, least), most)
    shift = age * _SYNC_RATE if age * _SYNC_RATE <= most else 0.0
    wait = max(interval - shift, least)
    if interval > config.force_seconds:
        interval = config.force_seconds * _FORCED_SHARE
    return Plan(interval, wait)
