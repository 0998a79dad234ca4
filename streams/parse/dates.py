"""Reads the dates that documents state about themselves."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from streams.config import DAY

# Up to 1970, a date is what some program writes for "not set".
_EARLIEST = datetime(1971, 1, 1, tzinfo=UTC).timestamp()
# A date without a zone may be ahead of UTC.
_CLOCK_SLACK = DAY
_MAX_LENGTH = 64
_ISO_START = re.compile(r"\d{4}[-/]?\d\d")
_SPELLED_ZONE = re.compile(r"\s*(?:UTC|GMT)$|\s+(?=[+-]\d\d)")


def is_plausible(time: float, now: float) -> bool:
    return _EARLIEST <= time <= now + _CLOCK_SLACK


def first_date(candidates: Iterable[str], now: float) -> float | None:
    """Return the first that is a plausible date in the form of ISO 8601 or of mail and HTTP."""
    for candidate in candidates:
        time = _timestamp(candidate.strip().upper())
        if time is not None and is_plausible(time, now):
            return time
    return None


def _timestamp(text: str) -> float | None:
    if len(text) > _MAX_LENGTH:
        return None
    try:
        if _ISO_START.match(text):
            moment = datetime.fromisoformat(_SPELLED_ZONE.sub("", text).replace("/", "-"))
        else:
            moment = parsedate_to_datetime(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError, IndexError):
        return None
