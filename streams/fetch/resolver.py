"""Looks up names, and hands aiohttp only the addresses that the guard allows.

aiohttp connects to exactly what it is handed, so a name cannot change its address after the check.
"""

import asyncio
import socket
import threading
import time
from collections import OrderedDict
from concurrent.futures import Future
from typing import NamedTuple

from aiohttp.abc import AbstractResolver, ResolveResult

from streams.fetch.addresses import RefusedAddress, is_allowed, literal_address
from streams.fetch.policy import FetchPolicy

_CACHE_SECONDS = 60.0
_CACHE_NAMES = 20_000


class _Lookup(NamedTuple):
    addresses: list[str]
    expires: float


def _look_up(host: str, answer: Future[list[str]]) -> None:
    if not answer.set_running_or_notify_cancel():
        return
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except UnicodeError:
        answer.set_exception(socket.gaierror(socket.EAI_NONAME, "Not a valid host name"))
    except Exception as error:
        answer.set_exception(error)
    else:
        answer.set_result(list(dict.fromkeys(str(entry[4][0]) for entry in found)))


class GuardedResolver(AbstractResolver):
    def __init__(self, policy: FetchPolicy) -> None:
        self._policy = policy
        self._lookups: OrderedDict[str, _Lookup] = OrderedDict()

    def is_in_doubt(self, host: str) -> bool:
        """Whether `permitted` must be asked before a request.

        aiohttp asks no resolver about a literal, nor about a name that has an open connection.
        """
        if literal := literal_address(host):
            return not self._permits(host, literal)
        lookup = self._lookups.get(host)
        return lookup is not None and not all(self._permits(host, address) for address in lookup.addresses)

    async def permitted(self, host: str) -> list[str]:
        """The host's allowed addresses. Raises RefusedAddress if it has only others."""
        literal = literal_address(host)
        addresses = [literal] if literal else await self._addresses(host)
        if permitted := [address for address in addresses if self._permits(host, address)]:
            return permitted
        raise RefusedAddress(host, addresses[0])

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_UNSPEC
    ) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address in await self.permitted(host)
        ]

    async def close(self) -> None:
        self._lookups.clear()

    def _permits(self, host: str, address: str) -> bool:
        return is_allowed(address, self._policy.config.fetch.allow_networks) or self._policy.trusts(host)

    async def _addresses(self, host: str) -> list[str]:
        lookup = self._lookups.get(host)
        if lookup is None or lookup.expires < time.monotonic():
            # A thread of its own: in a pool, dead name servers would hold up other hosts, and the exit.
            answer: Future[list[str]] = Future()
            threading.Thread(target=_look_up, args=(host, answer), name="lookup", daemon=True).start()
            lookup = _Lookup(await asyncio.wrap_future(answer), time.monotonic() + _CACHE_SECONDS)
            self._lookups[host] = lookup
            self._lookups.move_to_end(host)
            if len(self._lookups) > _CACHE_NAMES:
                self._lookups.popitem(last=False)
        return lookup.addresses
