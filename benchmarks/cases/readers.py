"""How long a user waits for an answer."""

from pathlib import Path
from statistics import median

from benchmarks.bench import Bench
from benchmarks.processes import Arguments
from benchmarks.report import at_most
from benchmarks.sites import TREE_BRANCHES, TREE_WORD
from streams.errors import CrawlError


def _time_command(
    bench: Bench, arguments: Arguments, expected: str, target: float, crawl: Path | None
) -> None:
    """The first run, which compiles its bytecode, is not counted."""
    where: Arguments = ["--dir", crawl] if crawl else []
    _, *costs = (bench.python.run("streams", [*arguments, *where]) for _ in range(1 + bench.runs))
    if expected not in costs[-1].output:
        raise CrawlError(f"{arguments[0]} did not print {expected!r}")
    at_most(" ".join(map(str, arguments)), median(cost.wall_seconds for cost in costs), target, " s")


def _time_readers(bench: Bench, pages: int, target: float) -> None:
    crawl, _ = bench.tree_crawl(pages)
    print(f"On {pages:,} pages and {pages * TREE_BRANCHES:,} known URLs:")
    _time_command(bench, ["status"], "unfetched", target, crawl)
    # Every page has this word.
    _time_command(bench, ["search", TREE_WORD], "/page-", target, crawl)


def startup(bench: Bench, pages: int) -> None:
    _time_command(bench, ["--help"], "crawl", 0.3, None)
    _time_readers(bench, pages, 0.7)


def readers(bench: Bench, urls: int) -> None:
    """Any crawl that an earlier case left will do, if it is large enough."""
    wanted = urls // TREE_BRANCHES
    _time_readers(bench, min((pages for pages in bench.tree_crawls if pages >= wanted), default=wanted), 1)
