"""The broad web with the default delay and slow servers: is every ready host kept busy?"""

import time
from collections import defaultdict
from itertools import pairwise
from statistics import median
from subprocess import Popen
from typing import NamedTuple

from benchmarks.bench import Bench
from benchmarks.broad import serve_broad
from benchmarks.nginx import Request, Site
from benchmarks.processes import cores, cpu_seconds_by_process, running
from benchmarks.report import at_least, spread
from streams.config import FetchConfig
from streams.errors import CrawlError

_LATENCY_SECONDS = 0.2
_TURN_SECONDS = FetchConfig().delay + _LATENCY_SECONDS
# nginx reads its clock once for many events.
_CLOCK_SLACK_SECONDS = 0.1
_POLL_SECONDS = 0.05
_PATIENCE_SECONDS = 600
# So few that the delays bind, and not the CPU.
_FEW_HOSTS = 100


class _Moment(NamedTuple):
    time: float
    pages: int
    cpu_seconds: dict[int, float]


def _reach(pages: int, site: Site, crawl: Popen[bytes], requests: list[Request]) -> _Moment:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    fetched = sum(request.is_page for request in requests)
    while fetched < pages:
        if crawl.poll() is not None or time.monotonic() > deadline:
            raise CrawlError(f"the polite crawl stopped at {fetched} pages")
        time.sleep(_POLL_SECONDS)
        requests += (new := site.take_requests())
        fetched += sum(request.is_page for request in new)
    return _Moment(time.monotonic(), fetched, cpu_seconds_by_process(crawl.pid))


def _check_delays(requests: list[Request]) -> None:
    times = defaultdict(list)
    for request in requests:
        times[request.url.split("/")[2]].append(request.time)
    gap = min(later - earlier for each in times.values() for earlier, later in pairwise(each))
    if gap < _TURN_SECONDS - _CLOCK_SLACK_SECONDS:
        raise CrawlError(f"a host answered twice within {gap:.2f} s")


def _steady_rates(bench: Bench, site: Site, first_page: int, last_page: int) -> tuple[float, float]:
    """Pages per second between those two, and how many the CPU that they took would allow."""
    folder, requests = bench.new_folder(), list[Request]()
    command = bench.python.command("streams", ["crawl", *site.seeds, "--dir", folder / "crawl"])
    site.take_requests()
    with running(command, folder / "log", bench.python.environment) as crawl:
        start, end = (_reach(pages, site, crawl, requests) for pages in (first_page, last_page))
    _check_delays(requests)
    used = [seconds - start.cpu_seconds.get(pid, 0.0) for pid, seconds in end.cpu_seconds.items()]
    pages = end.pages - start.pages
    # A process of Python uses one core, though its libraries' threads may use more.
    least_seconds = max(min(max(used), end.time - start.time), sum(used) / cores())
    return pages / (end.time - start.time), pages / least_seconds


def polite(bench: Bench, hosts: int) -> None:
    bench.warmed_up(["embedded"])
    # The measure leaves out the first pages, for which all hosts connect, and the last, as hosts run dry.
    for count, size, first, last in ((hosts, 6, 1, 4), (min(hosts, _FEW_HOSTS), 16, 2, 14)):
        with serve_broad(bench.new_folder(), bench.authority, [size] * count, _LATENCY_SECONDS) as site:
            runs = [_steady_rates(bench, site, first * count, last * count) for _ in range(bench.runs)]
        by_delays = count / _TURN_SECONDS
        print(
            f"{count:,} hosts: {spread([rate for rate, _ in runs])} pages a second; "
            f"delays allow {spread([by_delays])} and CPU {spread([by_cpu for _, by_cpu in runs])}"
        )
        share = median(rate / min(by_delays, by_cpu) for rate, by_cpu in runs)
        at_least(f"{count:,} hosts, share of the allowed rate", 100 * share, 90, "%")
