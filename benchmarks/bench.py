"""What the cases share. Each site, crawl and service is made when it is first asked for."""

import logging
import tempfile
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from benchmarks.certificates import Authority
from benchmarks.cluster import Cluster, started_cluster
from benchmarks.contenders import STANDALONE, Contender, embedded
from benchmarks.nginx import Site
from benchmarks.processes import Cost, Interpreter
from benchmarks.sites import serve_docs, serve_leaves, serve_tree
from benchmarks.trials import Trials
from streams.errors import CrawlError

log = logging.getLogger(__name__)

_JVM_WARM_UP_PAGES = 1000


class Bench:
    def __init__(self, folder: Path, stack: ExitStack, runs: int, skipped: Collection[str]) -> None:
        self.runs = runs
        self.authority = Authority(folder)
        self.python = Interpreter(folder / "bytecode", self.authority.bundle)
        self.tree_crawls: dict[int, tuple[Path, Cost]] = {}
        self._folder = folder
        self._stack = stack
        self._skipped = skipped
        self._warm: set[str] = set()
        self._docs: dict[int, Trials] = {}

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._folder))

    def unskipped(self, *names: str) -> list[str]:
        return [name for name in names if name not in self._skipped]

    def warmed_up(self, names: Iterable[str]) -> dict[str, Contender]:
        """An untimed crawl of one page compiles a contender's bytecode."""
        contenders = {name: STANDALONE[name] for name in names}
        for name in contenders.keys() - self._warm:
            contenders[name](self.python, self.new_folder(), self._leaf.seeds)
            self._warm.add(name)
        return contenders

    def docs(self, pages: int) -> Trials:
        if pages not in self._docs:
            site = self._stack.enter_context(serve_docs(self.new_folder(), pages))
            self._docs[pages] = Trials(site, self.python, self.new_folder())
        return self._docs[pages]

    def tree_crawl(self, pages: int) -> tuple[Path, Cost]:
        """An embedded crawl of that many pages of the endless tree."""
        if pages not in self.tree_crawls:
            self.warmed_up(["embedded"])
            log.info("crawling %d pages of the tree", pages)
            folder = self.new_folder()
            cost = embedded(["--max-pages", str(pages)], self.python, folder, self.tree.seeds)
            if (served := len(self.tree.take_pages())) != pages:
                raise CrawlError(f"the crawl fetched {served} pages of the tree, and not {pages}")
            self.tree_crawls[pages] = folder, cost
        return self.tree_crawls[pages]

    @cached_property
    def cluster(self) -> Cluster:
        log.info("starting Kafka and Solr, and warming them up with a crawl")
        cluster = self._stack.enter_context(started_cluster(self.new_folder()))
        cluster.crawl(1, self.python, self.new_folder(), self.docs(_JVM_WARM_UP_PAGES).site.seeds)
        return cluster

    @cached_property
    def _leaf(self) -> Site:
        return self._stack.enter_context(serve_leaves(self.new_folder(), 1))

    @cached_property
    def tree(self) -> Site:
        return self._stack.enter_context(serve_tree(self.new_folder()))
