"""How long each command and each call of the Python API takes, wherever a crawl can be."""

import json
import logging
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple
from urllib.parse import urlsplit

from benchmarks.bench import Bench
from benchmarks.cluster import LOOPBACK
from benchmarks.nginx import loopback_hosts
from benchmarks.processes import read_url, running
from benchmarks.report import number, print_table
from benchmarks.sites import TREE_BRANCHES
from streams.errors import CrawlError

log = logging.getLogger(__name__)

_SMALL_PAGES = 200
_MANUALS_SHARE = 5
_SEEDED_HOSTS = 20_000
_HEAD_START_SECONDS = 5
_WORD = "the"
_NUTCH_SITE = (
    "<configuration><property><name>http.agent.name</name><value>bot</value></property></configuration>"
)

_STOPPED = _SMALL, _LARGE, _MANUALS, _SEEDED = "Small", "Large", "Manuals", "Seeded"
_RUNNING, _CLUSTER = "Running", "Cluster"
_EVERYWHERE = (*_STOPPED, _RUNNING, _CLUSTER)


class Step(NamedTuple):
    """A line with no `{new}` crawl in it is about the crawl of its column."""

    line: str
    expected: str
    columns: tuple[str, ...] = _EVERYWHERE


# Each of these runs several times.
_ANSWERS = (
    Step("status", "fetched"),
    Step("search {word}", "http://"),
    Step("explain {url}", "indexed"),
    Step("readdb --url {url}", "fetched"),
    Step("readlinkdb --url {url}", "fromUrl"),
    Step("readseg {url}", "outlink"),
    Step("broken-links --format csv", "referrer"),
    Step("deletes list", ""),
    Step("overrides", ""),
    Step("check {url}", "It gives a document"),
    Step("wait", "Idle", (_CLUSTER,)),
    Step("topics check", "agree", (_CLUSTER,)),
    Step("dead-letters list", "", (_CLUSTER,)),
    Step("import-nutch {nutch}", "agent", (_SMALL,)),
)
# These run once, in this order, after the API's calls.
_JOBS = (
    Step("readdb --stats", "by_status"),
    Step("readdb --top 10", "http://"),
    Step("readdb --dump", "{url}"),
    Step("readdb --dump --format csv", "{url}"),
    Step("readdb --dump --json", "{url}"),
    Step("readdb --dump --host {host}", "{url}"),
    Step("readlinkdb --dump", "{url}"),
    Step("readlinkdb --dump --json", "{url}"),
    Step("export", "{url}"),
    Step("tail changes", "{url}"),
    Step("preview --exclude {url}", "would remove"),
    Step("backup {backup}", "Saved"),
    Step("restore {backup} {new}", "Restored", (*_STOPPED, _CLUSTER)),
    Step("merge {folder} {new}", "Merged", _STOPPED),
    Step("adopt --solr {nutch_core} {new}", "Adopted {pages}", (_CLUSTER,)),
    Step("reindex", "Indexed", _STOPPED),
    Step("reindex --solr {solr}", "Indexed", (_CLUSTER,)),
    Step("rank", "settled", (*_STOPPED, _CLUSTER)),
    Step("crawl", "Visited 0", _STOPPED),
    Step("inject {url}?new", "Injected"),
    Step("withdraw {url}", "Withdrawn"),
    Step("delay {host} 2", "Delay"),
    Step("pause {host}", "Paused"),
    Step("resume {host}", "Resumed"),
    Step("recrawl --all", "Due now"),
    Step("block {host}", "Blocked"),
    Step("unblock {host}", "Unblocked"),
    Step("purge {host} --yes", "Purged"),
    Step("demo {new}", "Searching", (_SMALL,)),
)


class Place(NamedTuple):
    where: list[str]
    url: str
    folder: str = ""
    solr: str = ""
    nutch_core: str = ""
    pages: str = ""


def _copy(bench: Bench, crawl: Path) -> Place:
    """Commands change the crawl, and other cases share it. They are asked about its best seed."""
    folder = str(shutil.copytree(crawl, bench.new_folder() / "crawl"))
    rows = bench.python.run("streams", ["readdb", "--top", "1000", "--json", "--dir", folder]).output
    url = next(row["url"] for row in map(json.loads, rows.splitlines()) if row["distance"] == 0)
    return Place(["--dir", folder], url, folder)


def _seeded(bench: Bench, place: Place) -> Place:
    """The crawl has reached its page limit, so none of them is fetched."""
    seeds = bench.new_folder() / "seeds.txt"
    seeds.write_text("".join(f"http://{host}/\n" for host in loopback_hosts(_SEEDED_HOSTS)))
    bench.python.run("streams", ["inject", "--seeds", seeds, *place.where])
    return place


@contextmanager
def _while_running(bench: Bench, place: Place) -> Iterator[Place]:
    arguments = ["crawl", *place.where, "--forever", "--max-pages", "none", "--delay", "2"]
    command = bench.python.command("streams", arguments)
    with running(command, bench.new_folder() / "log", bench.python.environment) as process:
        time.sleep(_HEAD_START_SECONDS)
        yield place
        if process.poll() is not None:
            raise CrawlError("the crawl did not keep running")
    bench.tree.take_requests()


@contextmanager
def _on_a_cluster(bench: Bench, place: Place) -> Iterator[Place]:
    crawl, backup = bench.cluster.new_crawl(bench.python), str(bench.new_folder() / "backup")
    bench.python.run("streams", ["backup", backup, *place.where])
    pages = crawl.ask("restore", backup, "--set", f'fetch.allow_networks=["{LOOPBACK}"]')["restored"]
    nutch_core = f"{crawl.solr}/{bench.cluster.new_crawl(bench.python).name}"
    urls = [f"{place.url}/{page}" for page in range(pages)]
    read_url(
        f"{nutch_core}/update?commit=true", json.dumps([{"id": url, "url": url} for url in urls]).encode()
    )
    with crawl.workers(1, bench.new_folder(), []):
        where = ["--kafka", crawl.kafka, "--name", crawl.name]
        yield Place(where, place.url, "", f"{crawl.solr}/{crawl.name}", nutch_core, f"{pages:,}")
    bench.tree.take_requests()


def _time_step(bench: Bench, step: Step, place: Place, values: dict[str, object], runs: int) -> float:
    arguments = [word.format_map(values) for word in step.line.removesuffix(" {new}").split()]
    where = place.where
    if step.line.endswith("{new}"):
        where = [*where[:-1], f"{where[-1]}-{arguments[0]}"]
    costs = [bench.python.run("streams", [*arguments, *where]) for _ in range(runs)]
    if (expected := step.expected.format_map(values)) not in costs[-1].output:
        raise CrawlError(f"{step.line} did not print {expected!r}")
    seconds = median(cost.wall_seconds for cost in costs)
    log.info("%s: %.2f s, with %.2f s of CPU", step.line, seconds, median(cost.cpu_seconds for cost in costs))
    return seconds


def _time_column(bench: Bench, column: str, place: Place) -> dict[str, float]:
    log.info("column %s", column)
    files, host = bench.new_folder(), urlsplit(place.url).hostname or ""
    (files / "nutch-site.xml").write_text(_NUTCH_SITE)
    values = place._asdict() | {"host": host, "word": _WORD, "nutch": files, "backup": files / "backup"}

    def timed(steps: tuple[Step, ...], runs: int) -> dict[str, float]:
        return {s.line: _time_step(bench, s, place, values, runs) for s in steps if column in s.columns}

    seconds = timed(_ANSWERS, bench.runs)
    calls = bench.python.run("benchmarks.api_calls", [str(bench.runs), place.url, host, _WORD, *place.where])
    seconds |= {f"API: {name}": each for name, each in json.loads(calls.output).items()}
    return seconds | timed(_JOBS, 1)


def commands(bench: Bench, pages: int) -> None:
    manuals = bench.docs(pages // _MANUALS_SHARE)
    manuals.run(bench.warmed_up(["embedded"]), 1)
    small, large = bench.tree_crawl(_SMALL_PAGES)[0], bench.tree_crawl(pages)[0]
    bench.python.run("compileall", ["-q", "streams"])
    seconds = {
        _SMALL: _time_column(bench, _SMALL, _copy(bench, small)),
        _LARGE: _time_column(bench, _LARGE, _copy(bench, large)),
        _MANUALS: _time_column(bench, _MANUALS, _copy(bench, manuals.folder_of("embedded"))),
        _SEEDED: _time_column(bench, _SEEDED, _seeded(bench, _copy(bench, small))),
    }
    for column, started in ((_RUNNING, _while_running), (_CLUSTER, _on_a_cluster)):
        with started(bench, _copy(bench, large)) as place:
            seconds[column] = _time_column(bench, column, place)
    print(
        f"Seconds. {_SMALL} has {_SMALL_PAGES} pages of the tree, and {_LARGE} {pages:,} with "
        f"{pages * TREE_BRANCHES:,} known URLs. {_MANUALS} has {len(manuals.pages):,} pages."
    )
    calls = [name for name in seconds[_SMALL] if name.startswith("API")]
    rows = [
        [name, *(number(each[name]) if name in each else "" for each in seconds.values())]
        for name in (*(step.line for step in (*_ANSWERS, *_JOBS)), *calls)
    ]
    print_table([["", *seconds], *rows])
