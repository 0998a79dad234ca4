"""Workers with all roles, on real Kafka and Solr."""

import json
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from benchmarks.contenders import UNTHROTTLED
from benchmarks.processes import Cost, Interpreter, cpu_seconds, last_line, read_url, running
from streams.errors import CrawlError
from streams.services.launcher import down, up
from streams.services.solr import CONFIGSET

LOOPBACK = "127.0.0.0/8"

_CRAWL_SECONDS = 1800
_JOIN_SECONDS = 120


def _ask_solr(url: str, **parameters: str) -> Any:
    return json.loads(read_url(f"{url}?{urlencode(parameters)}"))


@dataclass(frozen=True)
class Crawl:
    """Its topics and its Solr core have its name."""

    python: Interpreter
    kafka: str
    solr: str
    name: str

    def ask(self, *arguments: str) -> Any:
        where = ["--kafka", self.kafka, "--name", self.name, "--json"]
        return json.loads(self.python.run("streams", [*arguments, *where]).output)

    def wait(self, seconds: int = _CRAWL_SECONDS) -> Any:
        return self.ask("wait", "--timeout", str(seconds))

    def searchable(self) -> int:
        return int(_ask_solr(f"{self.solr}/{self.name}/select", q="*:*", rows="0")["response"]["numFound"])

    def solr_writes(self) -> int:
        """By Solr's own count."""
        counters = ("cumulativeAdds", "cumulativeDeletesById")
        keys = [f"solr.core.{self.name}:UPDATE.updateHandler.{counter}:count" for counter in counters]
        return sum(_ask_solr(f"{self.solr}/admin/metrics", key=key)["metrics"][key] for key in keys)

    @contextmanager
    def workers(self, count: int, folder: Path, options: Sequence[str]) -> Iterator[list[int]]:
        """Starts them on empty folders, and gives their process ids once all have joined and are idle."""
        where = ["--kafka", self.kafka, "--name", self.name, "--solr", f"{self.solr}/{self.name}"]
        arguments = ["worker", *where, "--allow-network", LOOPBACK, *options]
        with ExitStack() as stack:
            workers = {}
            for number in range(count):
                command = self.python.command("streams", [*arguments, "--dir", folder / str(number)])
                log = folder / f"{number}.log"
                workers[log] = stack.enter_context(running(command, log, self.python.environment))
            try:
                deadline = time.monotonic() + _JOIN_SECONDS
                while len(self._sharing()) < count:
                    if time.monotonic() > deadline:
                        raise CrawlError(f"{count} workers did not share the partitions in {_JOIN_SECONDS} s")
                yield [worker.pid for worker in workers.values()]
            finally:
                for log, worker in workers.items():
                    if worker.poll() is not None:
                        raise CrawlError(f"a worker stopped: {last_line(log.read_text())}")

    def _sharing(self) -> list[Any]:
        return [worker for worker in self.wait(_JOIN_SECONDS)["workers"] if worker["partitions"]]


class Cluster:
    def __init__(self, folder: Path) -> None:
        services = up(folder)
        self._kafka = services.kafka
        self._solr = services.solr.rpartition("/")[0]
        self._service_pids = {
            name: int((folder / "services" / name.lower() / "pid").read_text()) for name in ("Kafka", "Solr")
        }
        self.finished: dict[Path, Crawl] = {}
        """The latest crawl that was made in each folder."""

    def new_crawl(self, python: Interpreter) -> Crawl:
        name = f"benchmark-{uuid.uuid4().hex[:12]}"
        _ask_solr(f"{self._solr}/admin/cores", action="CREATE", name=name, configSet=CONFIGSET)
        return Crawl(python, self._kafka, self._solr, name)

    def crawl(self, workers: int, python: Interpreter, folder: Path, seeds: list[str]) -> Cost:
        """The workers' CPU counts from their start, and the clock from `inject`, until `wait` returns."""
        crawl, before = self.new_crawl(python), self._service_cpu_seconds()
        with crawl.workers(workers, folder, UNTHROTTLED) as pids:
            joining, started = sum(map(cpu_seconds, pids)), time.monotonic()
            crawl.ask("inject", *seeds)
            status = crawl.wait()
            services = {name: now - before[name] for name, now in self._service_cpu_seconds().items()}
            used, seconds = sum(map(cpu_seconds, pids)), time.monotonic() - started
        if (found := crawl.searchable()) != status["documents"]:
            raise CrawlError(f"Solr holds {found} documents, and the crawl has {status['documents']}")
        self.finished[folder] = crawl
        return Cost(used, seconds, services, joining_cpu_seconds=joining)

    def _service_cpu_seconds(self) -> dict[str, float]:
        return {name: cpu_seconds(pid) for name, pid in self._service_pids.items()}


@contextmanager
def started_cluster(folder: Path) -> Iterator[Cluster]:
    try:
        yield Cluster(folder)
    finally:
        down(folder)
