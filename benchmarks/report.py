"""Prints the medians, and what they were measured on."""

import os
import platform
import re
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from statistics import median

import psutil

from benchmarks.processes import Cost
from streams.services.install import JAVA_VERSION, SOLR_VERSION

_BASELINES = ("scrapy-tuned", "scrapy")
_PACKAGES = ("streamcrawl", "scrapy", "aiohttp", "selectolax", "uvloop", "faust-streaming", "tantivy")


def _print_table(title: str, rates: dict[str, list[float]]) -> None:
    baselines = [name for name in _BASELINES if name in rates]
    rows = [[title, "median", "range", *(f"/ {name}" for name in baselines)]]
    for name, values in rates.items():
        ratios = (f"{median(values) / median(rates[baseline]):.2f}x" for baseline in baselines)
        rows.append([name, f"{median(values):.0f}", f"{min(values):.0f} to {max(values):.0f}", *ratios])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for label, *cells in rows:
        print(label.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="  ")
    print()


def _print_service_costs(name: str, costs: Sequence[Cost], pages: int) -> None:
    parts = [f"worker {median(cost.cpu_seconds for cost in costs):.1f}"]
    for service in costs[0].service_cpu_seconds:
        parts.append(f"{service} {median(cost.service_cpu_seconds[service] for cost in costs):.1f}")
    total = median(cost.cpu_seconds + sum(cost.service_cpu_seconds.values()) for cost in costs)
    print(f"{name}, median CPU-seconds: {', '.join(parts)}. The table counts the worker alone;")
    print(f"all together they crawl {pages / total:.0f} pages per CPU-second.\n")


def _hardware() -> str:
    model = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    cores, gibibytes = len(os.sched_getaffinity(0)), psutil.virtual_memory().total / (1 << 30)
    return f"{model[1] if model else platform.machine()}, {cores} cores, {gibibytes:.0f} GiB"


def print_report(costs: dict[str, list[Cost]], pages: int) -> None:
    print(f"Every crawl fetched the same {pages} HTML pages.\n")
    _print_table(
        "Pages per CPU-second",
        {name: [pages / run.cpu_seconds for run in runs] for name, runs in costs.items()},
    )
    _print_table(
        "Pages per second", {name: [pages / run.wall_seconds for run in runs] for name, runs in costs.items()}
    )
    versions = [f"Python {platform.python_version()}", *(f"{name} {version(name)}" for name in _PACKAGES)]
    for name, runs in costs.items():
        if runs[0].service_cpu_seconds:
            _print_service_costs(name, runs, pages)
            versions += [f"Solr {SOLR_VERSION} and the Kafka it ships", f"Java {JAVA_VERSION}"]
    print(f"Hardware: {_hardware()}, {platform.system()} {platform.release()}")
    print(f"Versions: {', '.join(versions)}")
