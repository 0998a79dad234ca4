"""Runs a contender's processes, and counts their CPU."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from streams.errors import CrawlError

_STOP_SECONDS = 60

Arguments = Sequence[str | Path]


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    wall_seconds: float
    service_cpu_seconds: dict[str, float] = field(default_factory=dict)


def cpu_seconds(pid: int) -> float:
    """User and system time so far, of a running process and all that it started."""
    process = psutil.Process(pid)
    times = [each.cpu_times() for each in (process, *process.children(recursive=True))]
    return sum(each.user + each.system + each.children_user + each.children_system for each in times)


def _ended_children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]


@contextmanager
def running(
    command: Arguments, log: Path, environment: dict[str, str] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=environment
        )
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


class Interpreter:
    """Runs modules with none of the caller's proxies or crawl settings, and with one bytecode cache.

    The cache starts empty and warm-up crawls fill it, so it does not matter how a contender was installed.
    """

    def __init__(self, bytecode_folder: Path) -> None:
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("STREAMCRAWL_", "SCRAPY_", "PYTHONDONTWRITEBYTECODE"))
            and not name.lower().endswith("_proxy")
        } | {"PYTHONPYCACHEPREFIX": str(bytecode_folder)}

    def command(self, module: str, arguments: Arguments) -> Arguments:
        return [sys.executable, "-m", module, *arguments]

    def run(self, module: str, arguments: Arguments) -> str:
        """Return its standard output."""
        result = subprocess.run(
            self.command(module, arguments), env=self.environment, capture_output=True, encoding="utf-8"
        )
        if result.returncode != 0:
            raise CrawlError(f"{module} {arguments[0]} failed: {last_line(result.stderr)}")
        return result.stdout

    def measure(self, module: str, arguments: Arguments) -> Cost:
        """From the start of the process to its end."""
        cpu_before, started = _ended_children_cpu_seconds(), time.monotonic()
        self.run(module, arguments)
        return Cost(_ended_children_cpu_seconds() - cpu_before, time.monotonic() - started)
