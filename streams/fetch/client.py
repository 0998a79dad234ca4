"""Makes one HTTP request at a time with aiohttp, and reports every failure of it as a value."""

import asyncio
import math
import os
import socket
import time
from contextlib import suppress

import aiohttp
from aiohttp.http_exceptions import HttpProcessingError
from yarl import URL

from streams.config import FetchConfig
from streams.fetch.addresses import RefusedAddress
from streams.fetch.decoding import ACCEPT_ENCODING, UndecodableBody, decode
from streams.fetch.headers import storable_headers
from streams.fetch.outcomes import PAGE_STATUSES, PRIVATE_ADDRESS, REDIRECTS, Problem, Reply, too_large
from streams.fetch.policy import FetchPolicy
from streams.fetch.resolver import GuardedResolver
from streams.fetch.robots import ROBOTS_BYTES
from streams.fetch.settings import user_agent
from streams.parse.media_types import can_parse

_ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
# Content-Security-Policy and Link headers outgrow aiohttp's 8 KB on real sites.
_MAX_HEADER_BYTES = 1 << 16
_MAX_HEADERS = 256
# Reading an unwanted body of up to this size, for up to this long, is cheaper than a new connection.
_DRAIN_BYTES = 1 << 16
_DRAIN_SECONDS = 1.0
# Connecting times out just before the whole request would, so that the two can be told apart.
_CONNECT_SHARE = 0.95

_NETWORK_ERRORS = (aiohttp.ClientError, HttpProcessingError, OSError)


class Client:
    def __init__(self, policy: FetchPolicy) -> None:
        self._policy = policy
        self._resolver = GuardedResolver(policy)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, resolver=self._resolver, use_dns_cache=False),
            cookie_jar=aiohttp.DummyCookieJar(),
            # aiohttp's decoder would raise before the status could be seen.
            auto_decompress=False,
            max_line_size=_MAX_HEADER_BYTES,
            max_field_size=_MAX_HEADER_BYTES,
            max_headers=_MAX_HEADERS,
        )
        # Otherwise aiohttp repeats a dropped request at once, whatever the host's delay.
        self._session._retry_connection = False
        self._configure(policy.config.fetch)

    def _configure(self, config: FetchConfig) -> None:
        self._config = config
        self._session.headers.update(
            {"User-Agent": user_agent(config), "Accept": _ACCEPT, "Accept-Encoding": ACCEPT_ENCODING}
        )
        seconds = config.timeout_seconds
        self._timeout = aiohttp.ClientTimeout(seconds, seconds * _CONNECT_SHARE, ceil_threshold=math.inf)

    async def close(self) -> None:
        await self._session.close()

    async def get(self, host: str, url: str, headers: dict[str, str] | None, is_robots: bool) -> Reply:
        config = self._policy.config.fetch
        if config is not self._config and config != self._config:
            self._configure(config)
        reply = Reply(time.time())
        try:
            if self._resolver.is_in_doubt(host):
                async with asyncio.timeout(config.timeout_seconds):
                    await self._resolver.permitted(host)
            async with self._session.get(
                _parse_url(url, host), headers=headers, allow_redirects=False, timeout=self._timeout
            ) as response:
                reply.status = status = response.status
                reply.headers = storable_headers(response.headers.items())
                if is_robots and 200 <= status <= 299:
                    reply.body = _decode_robots(await _read(response, ROBOTS_BYTES), reply)
                elif status in PAGE_STATUSES and can_parse(
                    reply.headers.get("content-type", ""), url, self._policy.config
                ):
                    await _read_page(response, reply, config.max_bytes)
                else:
                    if status in REDIRECTS:
                        reply.set_cookies = response.headers.getall("Set-Cookie", ())
                    await _drain(response)
        except RefusedAddress as refusal:
            reply.problem = Problem("denied", PRIVATE_ADDRESS, str(refusal))
        except UndecodableBody as error:
            reply.problem = Problem("failed", "bad_response", str(error))
        except _NETWORK_ERRORS as error:
            reply.problem = _explain(error, config)
            reply.could_not_connect = isinstance(
                error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError
            )
            reply.was_dropped = reply.problem.reason == "connection" and not reply.could_not_connect
        return reply


def _parse_url(url: str, host: str) -> URL:
    """aiohttp must read the same host from the URL as the guard and the pacing did."""
    try:
        parsed = URL(url, encoded=True)
        if parsed.raw_host == host.strip("[]"):
            return parsed
    except ValueError as error:
        raise aiohttp.InvalidURL(url) from error
    raise aiohttp.InvalidURL(url)


async def _read(response: aiohttp.ClientResponse, limit: int) -> bytes:
    """The body as sent, or a start of it that is longer than `limit`."""
    content = response.content
    chunks = []
    while limit >= 0 and (chunk := await content.readany()):
        chunks.append(chunk)
        limit -= len(chunk)
        if content.at_eof():
            break
    return b"".join(chunks)


async def _read_page(response: aiohttp.ClientResponse, reply: Reply, limit: int) -> None:
    if _declared_length(response) <= limit:
        body = await _read(response, limit)
        if len(body) <= limit and (encoding := reply.headers.get("content-encoding")):
            body = decode(body, encoding, limit)
        if len(body) <= limit:
            reply.body = body
            return
    reply.problem = too_large(limit)


def _declared_length(response: aiohttp.ClientResponse) -> int:
    try:
        return response.content_length or 0
    except ValueError:
        return 0


def _decode_robots(body: bytes, reply: Reply) -> bytes:
    try:
        return decode(body, reply.headers.get("content-encoding", ""), ROBOTS_BYTES)
    except UndecodableBody:
        # Plain rules under a false label are still the site's rules.
        if b"user-agent" in body.lower() and b"\0" not in body:
            return body
        raise


async def _drain(response: aiohttp.ClientResponse) -> None:
    """Keep the connection if that is cheap. The status stands whatever happens to the body."""
    if not response.content.is_eof() and _declared_length(response) <= _DRAIN_BYTES:
        with suppress(*_NETWORK_ERRORS):
            async with asyncio.timeout(_DRAIN_SECONDS):
                await _read(response, _DRAIN_BYTES)


def _explain(error: Exception, config: FetchConfig) -> Problem:
    match error:
        case TimeoutError():
            limit = f"fetch.timeout_seconds ({config.timeout_seconds:g} s)"
            return Problem("failed", "timeout", f"no complete answer within {limit}")
        case aiohttp.ClientConnectorCertificateError():
            cause = getattr(error.certificate_error, "verify_message", error.certificate_error)
            return Problem("rejected", "tls", f"the certificate is not valid: {cause}")
        case aiohttp.ClientSSLError():
            return Problem("failed", "tls", f"the TLS handshake failed: {error.strerror}")
        case aiohttp.ClientConnectorDNSError() | socket.gaierror():
            return Problem("failed", "dns", f"the host name did not resolve: {error.strerror or error}")
        case aiohttp.ClientConnectorError():
            cause = os.strerror(error.errno) if error.errno else error.os_error
            return Problem("failed", "connection", f"cannot connect to {error.host}:{error.port}: {cause}")
        case aiohttp.InvalidURL():
            return Problem("rejected", "bad_url", f"the URL cannot be requested: {error}")
        case aiohttp.ClientPayloadError():
            return Problem("failed", "bad_response", "the body was cut off or wrongly framed")
        case aiohttp.ClientResponseError() | HttpProcessingError():
            words = " ".join(error.message.split())
            return Problem("failed", "bad_response", f"the answer is not valid HTTP: {words}")
        case aiohttp.ServerDisconnectedError():
            return Problem("failed", "connection", "the server closed the connection without an answer")
    return Problem("failed", "connection", f"the connection broke: {error}")
