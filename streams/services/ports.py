"""Chooses loopback ports, and remembers them so that addresses survive a restart."""

import random
import socket
from collections.abc import Collection
from pathlib import Path

import msgspec

from streams.errors import CrawlError

LOOPBACK = "127.0.0.1"

# Below the range that systems give to outgoing connections, which could take a port before Java binds it.
_CANDIDATES = range(20_000, 32_000)
_ATTEMPTS = 200


class Ports:
    """The ports of one folder's services, by name."""

    def __init__(self, file: Path) -> None:
        self._file = file
        try:
            self._numbers = msgspec.json.decode(file.read_bytes(), type=dict[str, int])
        except (FileNotFoundError, msgspec.DecodeError):
            self._numbers = {}

    def __getitem__(self, name: str) -> int:
        return self._numbers[name]

    def __contains__(self, name: str) -> bool:
        return name in self._numbers

    def claim(self, name: str) -> None:
        """Keep the port last used under this name if it is free, or else pick another."""
        if name in self and _is_free(self[name]):
            return
        self._numbers[name] = _free_port(self._numbers.values())
        self._file.write_bytes(msgspec.json.encode(self._numbers))


def _free_port(reserved: Collection[int]) -> int:
    for port in random.SystemRandom().sample(_CANDIDATES, _ATTEMPTS):
        if port not in reserved and _is_free(port):
            return port
    raise CrawlError(f"found no free port on {LOOPBACK}")


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        # As Java does: connections that linger from the last run are no obstacle.
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOOPBACK, port))
        except OSError:
            return False
    return True
