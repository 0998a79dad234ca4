"""One worker with all roles, on real Kafka and Solr."""

import json
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from benchmarks.contenders import UNTHROTTLED, Contender
from benchmarks.processes import Cost, Interpreter, cpu_seconds, last_line, running
from streams.errors import CrawlError
from streams.services.launcher import down, up
from streams.services.solr import CONFIGSET

_CRAWL_SECONDS = 600


def _ask_solr(url: str, **parameters: str) -> Any:
    with build_opener(ProxyHandler({})).open(f"{url}?{urlencode(parameters)}", timeout=60) as reply:
        return json.load(reply)


class _Cluster:
    def __init__(self, folder: Path) -> None:
        services = up(folder)
        self._kafka = services.kafka
        self._solr = services.solr.rpartition("/")[0]
        self._service_pids = {
            name: int((folder / "services" / name.lower() / "pid").read_text()) for name in ("Kafka", "Solr")
        }

    def crawl(self, python: Interpreter, folder: Path, seeds: list[str]) -> Cost:
        """From the worker's start until `wait` returns. The CPU of `inject` and `wait` is not counted."""
        name = f"benchmark-{uuid.uuid4().hex[:12]}"
        core, where, log = f"{self._solr}/{name}", ["--kafka", self._kafka, "--name", name], folder / "log"
        _ask_solr(f"{self._solr}/admin/cores", action="CREATE", name=name, configSet=CONFIGSET)
        python.run("streams", ["inject", *seeds, *where])
        options = ["--dir", str(folder / "state"), "--solr", core, "--allow-network", "127.0.0.0/8"]
        command = python.command("streams", ["worker", *where, *options, *UNTHROTTLED])

        before, started = self._service_cpu_seconds(), time.monotonic()
        with running(command, log, python.environment) as worker:
            try:
                status = python.run("streams", ["wait", *where, "--json", "--timeout", str(_CRAWL_SECONDS)])
            finally:
                if worker.poll() is not None:
                    raise CrawlError(f"the worker stopped: {last_line(log.read_text())}")
            services = {name: now - before[name] for name, now in self._service_cpu_seconds().items()}
            cost = Cost(cpu_seconds(worker.pid), time.monotonic() - started, services)
            found = _ask_solr(f"{core}/select", q="*:*", rows="0")["response"]["numFound"]

        if found != (expected := json.loads(status)["documents"]):
            raise CrawlError(f"Solr holds {found} documents, and the crawl has {expected}")
        _ask_solr(f"{self._solr}/admin/cores", action="UNLOAD", core=name, deleteInstanceDir="true")
        return cost

    def _service_cpu_seconds(self) -> dict[str, float]:
        return {name: cpu_seconds(pid) for name, pid in self._service_pids.items()}


@contextmanager
def kafka_contender(folder: Path) -> Iterator[Contender]:
    try:
        yield _Cluster(folder).crawl
    finally:
        down(folder)
