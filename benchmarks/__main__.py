"""Crawl two of Debian's manuals with Streamcrawl and its peers, and compare their speed."""

import argparse
import logging
import signal
import sys
import tempfile
from pathlib import Path

from benchmarks.cluster import kafka_contender
from benchmarks.contenders import STANDALONE
from benchmarks.report import print_report
from benchmarks.sites import serve_manuals
from benchmarks.trials import Trials
from streams.errors import CrawlError

_KAFKA = "kafka"
_NAMES = (*STANDALONE, _KAFKA)


def _parse_options() -> tuple[list[str], int]:
    parser = argparse.ArgumentParser(prog="run.py benchmark", description=__doc__)
    parser.add_argument("--runs", type=int, default=3, metavar="N", help="of each contender (default 3)")
    parser.add_argument("--only", default=",".join(_NAMES), metavar="A,B", help=f"of {', '.join(_NAMES)}")
    options = parser.parse_args()
    names = [name.strip() for name in options.only.split(",")]
    if unknown := [name for name in names if name not in _NAMES]:
        parser.error(f"--only: {unknown[0]!r} is not one of {', '.join(_NAMES)}")
    if options.runs < 1:
        parser.error("--runs must be 1 or more")
    return names, options.runs


def _benchmark(names: list[str], runs: int, folder: Path) -> None:
    with serve_manuals(folder / "nginx") as sites:
        trials = Trials(sites, folder)
        trials.run({name: STANDALONE[name] for name in names if name != _KAFKA}, runs, sites.warm_up_seeds)
        # Last, so that no JVM runs beside the others. It takes a whole crawl to warm the JVMs up.
        if _KAFKA in names:
            with kafka_contender(folder) as contender:
                trials.run({_KAFKA: contender}, runs, sites.seeds)
    print_report(trials.costs, len(trials.pages))


def main() -> int:
    names, runs = _parse_options()
    logging.basicConfig(format="%(message)s", level=logging.INFO)
    # Kafka and Solr would outlive a sudden exit.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory(prefix="streamcrawl-benchmark-") as folder:
            _benchmark(names, runs, Path(folder))
    except (CrawlError, OSError) as error:
        print(f"benchmark: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


if __name__ == "__main__":
    sys.exit(main())
