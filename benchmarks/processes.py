"""Runs a contender's processes, and counts their CPU."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import psutil

from streams.errors import CrawlError

_STOP_SECONDS = 60

Arguments = Sequence[str | Path]


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    wall_seconds: float
    service_cpu_seconds: dict[str, float] = field(default_factory=dict)
    peak_bytes: int = 0
    """Resident, in the largest process."""
    output: str = ""
    joining_cpu_seconds: float = 0.0
    """The part that workers took to start and share the partitions."""


def cpu_seconds_by_process(pid: int) -> dict[int, float]:
    """User and system time so far, of a running process and all that it started."""
    process = psutil.Process(pid)
    times = {each.pid: each.cpu_times() for each in (process, *process.children(recursive=True))}
    return {pid: t.user + t.system + t.children_user + t.children_system for pid, t in times.items()}


def cpu_seconds(pid: int) -> float:
    return sum(cpu_seconds_by_process(pid).values())


def cores() -> int:
    return len(os.sched_getaffinity(0))


def read_url(url: str, posted_json: bytes | None = None) -> str:
    """Asks a process of ours, so no proxy is used."""
    request = Request(url, posted_json, {"Content-Type": "application/json"} if posted_json else {})
    with build_opener(ProxyHandler({})).open(request, timeout=60) as reply:
        return str(reply.read(), "utf-8")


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

    def __init__(self, bytecode_folder: Path, trusted: Path) -> None:
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("STREAMCRAWL_", "SCRAPY_", "PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED"))
            and not name.lower().endswith("_proxy")
        } | {"PYTHONPYCACHEPREFIX": str(bytecode_folder), "SSL_CERT_FILE": str(trusted)}

    def command(self, module: str, arguments: Arguments) -> Arguments:
        return [sys.executable, "-m", module, *arguments]

    def run(self, module: str, arguments: Arguments) -> Cost:
        """From the start of the process to its end."""
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
            command, started = self.command(module, arguments), time.monotonic()
            with subprocess.Popen(command, env=self.environment, stdout=output, stderr=errors) as process:
                try:
                    _, status, usage = os.wait4(process.pid, 0)
                except KeyboardInterrupt:
                    process.kill()
                    raise
            seconds = time.monotonic() - started
            output.seek(0)
            errors.seek(0)
            if status != 0:
                raise CrawlError(f"{module} {arguments[0]} failed: {last_line(errors.read())}")
            return Cost(usage.ru_utime + usage.ru_stime, seconds, {}, usage.ru_maxrss * 1024, output.read())
