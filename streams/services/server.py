"""What the launcher needs from Kafka and from Solr."""

import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar

from streams.errors import CrawlError
from streams.services.daemon import POLL_SECONDS, Daemon
from streams.services.install import Installation
from streams.services.ports import Ports

_START_SECONDS = 120


class StartFailure(CrawlError):
    def __init__(self, server: "Server", what_happened: str) -> None:
        super().__init__(f"{server.name} {what_happened}; see {server.daemon.log_file}")


class Server(ABC):
    name: ClassVar[str]

    def __init__(self, root: Path, ports: Ports) -> None:
        self.daemon = Daemon(root / self.name.lower())
        self.ports = ports

    @property
    def port(self) -> int:
        return self.ports[self.name.lower()]

    @abstractmethod
    def start(self, installation: Installation) -> None:
        """Claim ports and start the process, without waiting for it to be ready."""

    @abstractmethod
    def answers(self) -> bool:
        """Whether it serves requests yet. Raises `StartFailure` if it never will."""

    def await_ready(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        # Asking only our own socket keeps another program on that port from passing for the server.
        while not (self.daemon.listens_on(self.port) and self.answers()):
            if not self.daemon.is_running():
                raise StartFailure(self, "stopped while starting")
            if time.monotonic() > deadline:
                raise StartFailure(self, f"did not answer within {_START_SECONDS} seconds")
            time.sleep(2 * POLL_SECONDS)

    def is_up(self) -> bool:
        """Whether an earlier command left it working."""
        if self.name.lower() not in self.ports or not self.daemon.is_running():
            return False
        try:
            self.await_ready()
        except StartFailure:
            return False
        return True
