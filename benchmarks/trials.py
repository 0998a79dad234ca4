"""Runs contenders in turn, and holds them all to the same pages."""

import logging
import tempfile
from pathlib import Path

from benchmarks.contenders import Contender
from benchmarks.processes import Cost, Interpreter
from benchmarks.sites import Sites
from streams.errors import CrawlError

log = logging.getLogger(__name__)


class Trials:
    def __init__(self, sites: Sites, folder: Path) -> None:
        self.costs: dict[str, list[Cost]] = {}
        self.pages: frozenset[str] = frozenset()
        self._sites = sites
        self._folder = folder
        self._python = Interpreter(folder / "bytecode")

    def run(self, contenders: dict[str, Contender], runs: int, warm_up_seeds: list[str]) -> None:
        for name, contender in contenders.items():
            log.info("warming up %s", name)
            self._crawl(contender, warm_up_seeds)
        for number in range(1, runs + 1):
            for name, contender in contenders.items():
                cost, pages = self._crawl(contender, self._sites.seeds)
                self._check(name, pages)
                self.costs.setdefault(name, []).append(cost)
                log.info(
                    "run %d, %s: %.1f s of CPU in %.1f s", number, name, cost.cpu_seconds, cost.wall_seconds
                )

    def _crawl(self, contender: Contender, seeds: list[str]) -> tuple[Cost, frozenset[str]]:
        with tempfile.TemporaryDirectory(dir=self._folder) as folder:
            return contender(self._python, Path(folder), seeds), self._sites.take_pages()

    def _check(self, name: str, pages: frozenset[str]) -> None:
        if not pages > set(self._sites.seeds):
            raise CrawlError(f"{name} did not get past the seeds")
        self.pages = self.pages or pages
        if pages != self.pages:
            raise CrawlError(
                f"{name} fetched {len(pages)} pages and {next(iter(self.costs))} fetched {len(self.pages)}; "
                f"only one of them has {min(pages ^ self.pages)}"
            )
