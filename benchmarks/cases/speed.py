"""The embedded crawl beside its peers, with no delay."""

import json

from benchmarks.bench import Bench
from benchmarks.broad import serve_broad
from benchmarks.contenders import STANDALONE, embedded
from benchmarks.report import BASELINE, at_least, print_rates, ratio, spread
from benchmarks.trials import Trials
from streams.errors import CrawlError

_LEAST_DISTINCT_SHARE = 0.99
# As on the web, most pages are on a few hosts. Those have enough for a page's links to be distinct.
_HOST_SIZES = (62, *[2] * 19)


def _compare(bench: Bench, trials: Trials) -> None:
    names = bench.unskipped(*STANDALONE)
    trials.run(bench.warmed_up(names), bench.runs)
    print_rates(trials, names)
    for name, measure, rates in (
        ("embedded-no-index", "pages per CPU-second", trials.per_cpu_second),
        ("embedded", "pages per second", trials.per_second),
    ):
        if name not in names:
            continue
        documents = json.loads(trials.costs[name][-1].output)["documents"]
        if documents < _LEAST_DISTINCT_SHARE * len(trials.pages):
            raise CrawlError(f"{name} kept only {documents} of {len(trials.pages)} pages as documents")
        if BASELINE in names:
            at_least(f"{name} to {BASELINE}, {measure}", ratio(rates(name), rates(BASELINE)), 2, "x")


def docs(bench: Bench, pages: int) -> None:
    _compare(bench, bench.docs(pages))


def broad(bench: Bench, hosts: int) -> None:
    sizes = [_HOST_SIZES[number % len(_HOST_SIZES)] for number in range(hosts)]
    with serve_broad(bench.new_folder(), bench.authority, sizes) as site:
        _compare(bench, Trials(site, bench.python, bench.new_folder()))


def recrawl(bench: Bench, pages: int) -> None:
    trials = bench.docs(pages)
    trials.run(bench.warmed_up(["embedded"]), 1)
    costs = []
    for _ in range(bench.runs):
        costs.append(embedded(["--refetch"], bench.python, trials.folder_of("embedded"), []))
        unchanged = {request.url for request in trials.site.take_requests() if request.status == 304}
        if missing := trials.pages - unchanged:
            raise CrawlError(f"the recrawl got no 304 for {len(missing)} pages, such as {min(missing)}")
    rates = [len(trials.pages) / cost.wall_seconds for cost in costs]
    cpu_rates = [len(trials.pages) / cost.cpu_seconds for cost in costs]
    print(f"{len(trials.pages):,} pages: {spread(rates)} a second, {spread(cpu_rates)} per CPU-second")
    at_least("recrawl to first crawl, pages per second", ratio(rates, trials.per_second("embedded")), 3, "x")
