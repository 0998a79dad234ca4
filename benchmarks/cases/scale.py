"""Large crawls: their rate, memory and disk, and `inject`."""

import json
from pathlib import Path
from statistics import median

from benchmarks.bench import Bench
from benchmarks.nginx import loopback_hosts
from benchmarks.report import at_least, at_most, spread
from streams.errors import CrawlError

_GROWTH = 10
_SEED_HOSTS = 2000


def _bytes_in(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def scale(bench: Bench, pages: int) -> None:
    """Each size is crawled once."""
    rates = []
    for size in (pages // _GROWTH, pages):
        folder, cost = bench.tree_crawl(size)
        summary = json.loads(cost.output)
        rates.append(size / cost.wall_seconds)
        print(
            f"{size:,} pages, {summary['total']:,} known URLs: {rates[-1]:,.0f} pages a second, "
            f"{size / cost.cpu_seconds:,.0f} per CPU-second, {cost.peak_bytes / 1e6:,.0f} MB at the peak"
        )
    at_least(f"rate at {_GROWTH} times the size", 100 * rates[1] / rates[0], 80, "%")
    at_most("peak memory of a process", cost.peak_bytes / 1e6, 1000, " MB")
    each = _bytes_in(folder / "state") / summary["by_status"]["unfetched"]
    at_most("all state, links and text included, per unfetched URL", each, 300, " B")


def seed_file(bench: Bench, seeds: int, host_count: int = _SEED_HOSTS) -> Path:
    hosts, file = loopback_hosts(host_count), bench.new_folder() / "seeds.txt"
    with file.open("w") as lines:
        for number in range(seeds):
            lines.write(f"https://{hosts[number % len(hosts)]}/topic-{number % 97}/story-{number}.html\n")
    return file


def _inject_rate(bench: Bench, seeds: int, hosts: int) -> tuple[float, Path]:
    file = seed_file(bench, seeds, hosts)
    costs = []
    for _ in range(bench.runs):
        folder = bench.new_folder()
        costs.append(bench.python.run("streams", ["inject", "--seeds", file, "--dir", folder]))
        status = json.loads(bench.python.run("streams", ["status", "--dir", folder, "--json"]).output)
        if status["total"] != seeds:
            raise CrawlError(f"the crawl knows {status['total']} of {seeds} seeds")
    rates = [seeds / cost.wall_seconds for cost in costs]
    cpu_rates = [seeds / cost.cpu_seconds for cost in costs]
    print(f"{seeds:,} seeds on {hosts:,} hosts: {spread(rates)} a second, {spread(cpu_rates)} per CPU-second")
    return median(rates), folder


def inject(bench: Bench, seeds: int) -> None:
    bench.warmed_up(["embedded"])
    _inject_rate(bench, few := max(1, seeds // 10), hosts=few)
    rate, folder = _inject_rate(bench, seeds, _SEED_HOSTS)
    at_least("seeds a second", rate, 50_000)
    at_most("disk per unfetched seed", _bytes_in(folder) / seeds, 300, " B")
