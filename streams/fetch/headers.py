"""Makes response headers safe to store, and reads the few that steer the fetcher."""

import re
from collections.abc import Iterable
from datetime import UTC
from email.utils import parsedate_to_datetime

from streams.config import DAY

TRUNCATED = "x-streamcrawl-truncated"
"""Tells the archive why a body is missing, in the words of WARC-Truncated. Only the fetcher sets it."""

_NOT_STORED = frozenset(
    {
        TRUNCATED,
        "set-cookie",
        "set-cookie2",
        "cookie",
        "authorization",
        "proxy-authorization",
        "www-authenticate",
        "proxy-authenticate",
        "authentication-info",
        "proxy-authentication-info",
    }
)
_MAX_VALIDATOR_LENGTH = 1024
_MAX_COOKIES = 50
_SECONDS = re.compile(r"[0-9]+(\.[0-9]*)?")
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")


def _repair(name: str, text: str) -> str:
    """Replace the surrogates that stand for bytes which were not UTF-8."""
    if name == "location":
        return _ESCAPED_BYTE.sub(lambda byte: f"%{ord(byte[0]) & 0xFF:02X}", text)
    return _ESCAPED_BYTE.sub(lambda byte: chr(ord(byte[0]) & 0xFF), text)


def is_storable(name: str) -> bool:
    return name not in _NOT_STORED and name.isascii()


def storable_headers(received: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Lower the names, join repeats with a newline, and leave out cookies and authentication."""
    headers: dict[str, str] = {}
    for name, value in received:
        name = name.lower()
        if name in _NOT_STORED or not name.isascii():
            continue
        if not value.isascii():
            value = _repair(name, value)
        headers[name] = f"{headers[name]}\n{value}" if name in headers else value
    return headers


def first_value(headers: dict[str, str], name: str) -> str:
    return headers.get(name, "").partition("\n")[0].strip()


def _is_sendable(value: str) -> bool:
    return value.isascii() and value.isprintable()


def safe_validator(value: str) -> str:
    """The ETag or date if it can be sent back unchanged, else nothing."""
    return value if len(value) <= _MAX_VALIDATOR_LENGTH and _is_sendable(value) else ""


def conditional_headers(etag: str, last_modified: str) -> dict[str, str]:
    headers = {}
    if etag and safe_validator(etag):
        headers["If-None-Match"] = etag
    if last_modified and safe_validator(last_modified):
        headers["If-Modified-Since"] = last_modified
    return headers


def _timestamp(http_date: str) -> float | None:
    try:
        moment = parsedate_to_datetime(http_date)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        return None


def retry_after_seconds(headers: dict[str, str], now: float) -> float:
    """How long Retry-After asks to wait, up to a day; 0 if it is missing, unreadable or past."""
    value = first_value(headers, "retry-after")
    if _SECONDS.fullmatch(value):
        return min(float(value), DAY)
    until = _timestamp(value)
    if until is None:
        return 0.0
    # The server's own clock, where it shows it, takes any difference from ours out of the wait.
    server_now = _timestamp(first_value(headers, "date")) or now
    return min(max(until - server_now, 0.0), DAY)


class ChainCookies:
    """The cookies of one chain of redirects, which stays on one host."""

    def __init__(self) -> None:
        self._pairs: dict[str, tuple[str, bool]] = {}

    def __bool__(self) -> bool:
        return bool(self._pairs)

    def accept(self, set_cookies: Iterable[str]) -> None:
        for line in set_cookies:
            pair, *rest = (part.strip() for part in line.split(";"))
            name, equals, _ = pair.partition("=")
            attributes = {attribute.lower() for attribute in rest}
            if "max-age=0" in attributes:
                self._pairs.pop(name, None)
            elif equals and _is_sendable(pair) and (name in self._pairs or len(self._pairs) < _MAX_COOKIES):
                self._pairs[name] = (pair, "secure" in attributes)

    def headers_for(self, url: str) -> dict[str, str]:
        is_https = url.startswith("https:")
        pairs = [pair for pair, needs_https in self._pairs.values() if is_https or not needs_https]
        return {"Cookie": "; ".join(pairs)} if pairs else {}
