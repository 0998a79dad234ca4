"""Prints medians beside their targets, and what they were measured on."""

import platform
import re
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from statistics import median

import psutil

from benchmarks.processes import cores
from benchmarks.trials import Trials
from streams.services.install import JAVA_VERSION, SOLR_VERSION

BASELINE = "scrapy-tuned"
_PACKAGES = ("streamcrawl", "scrapy", "aiohttp", "selectolax", "uvloop", "faust-streaming", "tantivy")


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def spread(values: Sequence[float]) -> str:
    extremes = f" ({number(min(values))} to {number(max(values))})" if len(values) > 1 else ""
    return number(median(values)) + extremes


def ratio(values: Sequence[float], baseline: Sequence[float]) -> float:
    return median(values) / median(baseline)


def _print_target(measure: str, value: float, unit: str, target: str, is_met: bool) -> None:
    print(f"{'met   ' if is_met else 'MISSED'}  {measure}: {number(value)}{unit}; target {target}{unit}")


def at_least(measure: str, value: float, target: float, unit: str = "") -> None:
    _print_target(measure, value, unit, f"at least {number(target)}", value >= target)


def at_most(measure: str, value: float, target: float, unit: str = "") -> None:
    _print_target(measure, value, unit, f"at most {number(target)}", value <= target)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for label, *cells in rows:
        print(label.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="  ")


def print_rates(trials: Trials, names: Sequence[str]) -> None:
    print(f"Every crawl fetched the same {len(trials.pages):,} HTML pages; hosts: {len(trials.site.seeds):,}")
    baselines = [name for name in (BASELINE, "scrapy") if name in trials.costs]
    rows = [["", "Runs", "Pages per CPU-second", *(f"/ {name}" for name in baselines), "Pages per second"]]
    for name in names:
        rates = trials.per_cpu_second(name)
        ratios = (f"{ratio(rates, trials.per_cpu_second(baseline)):.2f}x" for baseline in baselines)
        rows.append([name, str(len(rates)), spread(rates), *ratios, spread(trials.per_second(name))])
    print_table(rows)
    for name in names:
        costs = trials.costs[name]
        if services := costs[0].service_cpu_seconds:
            ours = spread([cost.cpu_seconds for cost in costs])
            theirs = (f"{each} {spread([c.service_cpu_seconds[each] for c in costs])}" for each in services)
            joining = spread([cost.joining_cpu_seconds for cost in costs])
            print(f"{name}, CPU-seconds: workers {ours} with {joining} to join, {', '.join(theirs)}")


def print_machine() -> None:
    model = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    gibibytes = psutil.virtual_memory().total / (1 << 30)
    hardware = f"{model[1] if model else platform.machine()}, {cores()} cores, {gibibytes:.0f} GiB"
    versions = [f"Python {platform.python_version()}", *(f"{name} {version(name)}" for name in _PACKAGES)]
    print(f"Hardware: {hardware}, {platform.system()} {platform.release()}")
    print(f"Versions: {', '.join(versions)}, Solr {SOLR_VERSION} and its Kafka, Java {JAVA_VERSION}")
