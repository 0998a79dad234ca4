"""Runs contenders in turn on one site, and holds them all to the same pages."""

import logging
import shutil
from pathlib import Path

from benchmarks.contenders import Contender
from benchmarks.nginx import Site
from benchmarks.processes import Cost, Interpreter
from streams.errors import CrawlError

log = logging.getLogger(__name__)


class Trials:
    """Keeps every cost and each contender's last files, so that cases can share crawls."""

    def __init__(self, site: Site, python: Interpreter, folder: Path) -> None:
        self.site = site
        self.costs: dict[str, list[Cost]] = {}
        self.pages: frozenset[str] = frozenset()
        self._python = python
        self._folder = folder

    def folder_of(self, name: str) -> Path:
        return self._folder / name

    def run(self, contenders: dict[str, Contender], runs: int) -> None:
        """Until each has had that many runs."""
        for number in range(1, runs + 1):
            for name, contender in contenders.items():
                if len(self.costs.get(name, ())) < number:
                    cost = self._crawl(name, contender)
                    self.costs.setdefault(name, []).append(cost)
                    times = f"{cost.cpu_seconds:.1f} s of CPU in {cost.wall_seconds:.1f} s"
                    log.info("run %d, %s: %d pages, %s", number, name, len(self.pages), times)

    def _crawl(self, name: str, contender: Contender) -> Cost:
        folder = self.folder_of(name)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        self.site.take_requests()
        cost = contender(self._python, folder, self.site.seeds)
        self._check(name, self.site.take_pages())
        return cost

    def _check(self, name: str, pages: frozenset[str]) -> None:
        if not pages > set(self.site.seeds):
            raise CrawlError(f"{name} did not get past the seeds")
        self.pages = self.pages or pages
        if pages != self.pages:
            raise CrawlError(
                f"{name} fetched {len(pages)} pages and {next(iter(self.costs))} fetched {len(self.pages)}; "
                f"only one of them has {min(pages ^ self.pages)}"
            )

    def per_cpu_second(self, name: str, *services: str) -> list[float]:
        """Pages, in each run. The CPU of the named services is counted too."""
        return [
            len(self.pages) / (cost.cpu_seconds + sum(cost.service_cpu_seconds[each] for each in services))
            for cost in self.costs[name]
        ]

    def per_second(self, name: str) -> list[float]:
        return [len(self.pages) / cost.wall_seconds for cost in self.costs[name]]
