"""How long a user waits for an answer."""

import time
from pathlib import Path
from statistics import median
from urllib.error import URLError
from urllib.parse import urlencode, urlsplit

from benchmarks.bench import Bench
from benchmarks.nginx import free_port
from benchmarks.processes import Arguments, last_line, read_url, running
from benchmarks.report import at_most
from benchmarks.sites import TREE_BRANCHES, TREE_WORD
from streams.errors import CrawlError

_START_SECONDS = 60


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
    # Every page has this word, and a host's root has the most inlinks.
    _time_command(bench, ["search", TREE_WORD], "/page-", target, crawl)
    _time_command(bench, ["explain", bench.tree.seeds[0]], bench.tree.seeds[0], target, crawl)


def _time_view(bench: Bench, console: str, path: str, expected: str) -> None:
    """The longest, as later answers may come from a cache."""
    seconds = []
    for _ in range(bench.runs):
        started = time.monotonic()
        answer = read_url(console + path)
        seconds.append(time.monotonic() - started)
        if expected not in answer:
            raise CrawlError(f"the console's {path} lacks {expected!r}")
    at_most(f"console {path}", max(seconds), 1, " s")


def _time_console(bench: Bench, crawl: Path) -> None:
    port, log, root = free_port("127.0.0.1"), bench.new_folder() / "log", bench.tree.seeds[0]
    console, host = f"http://127.0.0.1:{port}", urlsplit(root).hostname
    command = bench.python.command("streams", ["console", "--dir", crawl, "--port", str(port)])
    with running(command, log, bench.python.environment) as process:
        deadline = time.monotonic() + _START_SECONDS
        while not _is_ready(console):
            if process.poll() is not None or time.monotonic() > deadline:
                raise CrawlError(f"the console did not start: {last_line(log.read_text())}")
            time.sleep(0.05)
        views = {
            "/api/status": "unfetched",
            "/api/hosts": f'"{host}"',
            f"/api/host?host={host}": f'"{host}"',
            f"/api/search?q={TREE_WORD}": "/page-",
            f"/api/explain?{urlencode({'url': root})}": root,
            # There is none, so nothing ends the search early.
            "/api/broken-links": "[]",
            "/metrics": "unfetched",
        }
        for path, expected in views.items():
            _time_view(bench, console, path, expected)


def _is_ready(console: str) -> bool:
    try:
        return bool(read_url(f"{console}/readyz"))
    except URLError:
        return False


def startup(bench: Bench, pages: int) -> None:
    _time_command(bench, ["--help"], "crawl", 0.3, None)
    _time_readers(bench, pages, 0.7)


def readers(bench: Bench, urls: int) -> None:
    """Any crawl that an earlier case left will do, if it is large enough."""
    wanted = urls // TREE_BRANCHES
    pages = min((pages for pages in bench.tree_crawls if pages >= wanted), default=wanted)
    _time_readers(bench, pages, 1)
    _time_console(bench, bench.tree_crawl(pages)[0])
