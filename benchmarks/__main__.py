"""Measure Streamcrawl against its targets, and beside other crawlers."""

import argparse
import logging
import resource
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from benchmarks.bench import Bench
from benchmarks.cases import commands, documents, kafka, polite, readers, scale, speed
from benchmarks.contenders import STANDALONE
from benchmarks.nginx import MOST_OPEN_FILES
from benchmarks.report import print_machine
from streams.errors import CrawlError

log = logging.getLogger(__name__)


class Case(NamedTuple):
    measure: Callable[[Bench, int], None]
    size: int
    least_size: int
    unit: str
    about: str


# Those on Kafka come last, so that no JVM runs beside the others.
CASES = {
    "docs": Case(speed.docs, 10_000, 1, "pages", "Debian's manuals, beside the peers"),
    "recrawl": Case(speed.recrawl, 10_000, 1, "pages", "the manuals again, unchanged"),
    "broad": Case(speed.broad, 2000, 2, "hosts", "a generated web over TLS, beside the peers"),
    "polite": Case(polite.polite, 2000, 2, "hosts", "that web with the default delay and latency"),
    "scale": Case(scale.scale, 500_000, 1000, "pages", "rate, memory and disk, and the rate at a tenth"),
    "readers": Case(readers.readers, 1_000_000, 1000, "URLs", "answers about a large crawl"),
    "startup": Case(readers.startup, 200, 100, "pages", "--help, and answers about a small crawl"),
    "inject": Case(scale.inject, 500_000, 1, "seeds", "from a file into a new folder"),
    "documents": Case(documents.documents, 50_000, 50, "lines", "each type of document, small and large"),
    "commands": Case(commands.commands, 10_000, 1000, "pages", "every command and the Python API"),
    "kafka": Case(kafka.kafka, 10_000, 1, "pages", "one worker on the manuals, and its Solr writes"),
    "restore": Case(kafka.restore, 10_000, 1, "pages", "that worker's state from the changelogs"),
    "workers": Case(kafka.workers, 10_000, 1, "pages", "one, two and four workers"),
    "produce": Case(kafka.produce, 500_000, 1, "seeds", "`inject` from a file into the seeds topic"),
    "latency": Case(kafka.latency, 20, 2, "seeds", "from a produced seed to a searchable page"),
}


class Choice(NamedTuple):
    name: str
    size: int
    runs: int | None


def _count(text: str, least: int, what: str) -> int:
    if not text.isdecimal() or int(text) < least:
        raise argparse.ArgumentTypeError(f"{what} must be a number, {least} or more, and not {text!r}")
    return int(text)


def _runs(text: str) -> int:
    return _count(text, 1, "runs")


def _choice(text: str) -> Choice:
    name, _, numbers = text.partition(":")
    size, _, runs = numbers.partition(":")
    if (case := CASES.get(name)) is None:
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(CASES)}")
    chosen_size = _count(size, case.least_size, f"the size of {name}") if size else case.size
    return Choice(name, chosen_size, _runs(runs) if runs else None)


def _contenders(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    if unknown := [name for name in names if name not in STANDALONE]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(STANDALONE)}")
    return names


def _parse_options() -> argparse.Namespace:
    cases = (f"  {name:10}{case.size:>10,} {case.unit:7}{case.about}" for name, case in CASES.items())
    parser = argparse.ArgumentParser(
        prog="run.py benchmark",
        description=__doc__,
        epilog="\n".join(["cases, with their default sizes:", *cases]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("cases", nargs="*", type=_choice, metavar="CASE[:SIZE[:RUNS]]", help="default: all")
    parser.add_argument("--runs", type=_runs, default=3, metavar="N", help="of each measure (default 3)")
    parser.add_argument(
        "--skip", type=_contenders, default=[], metavar="A,B", help=f"any of {', '.join(STANDALONE)}"
    )
    return parser.parse_args()


def _measure(bench: Bench, choices: list[Choice], runs: int) -> int:
    """A case that fails does not keep the later ones from running."""
    has_failed = False
    for choice in choices:
        case, started = CASES[choice.name], time.monotonic()
        print(f"\n== {choice.name}, {choice.size:,} {case.unit}: {case.about}")
        bench.runs = choice.runs or runs
        try:
            case.measure(bench, choice.size)
        except (CrawlError, OSError) as error:
            print(f"FAILED  {error}")
            has_failed = True
        log.info("%s took %.0f s", choice.name, time.monotonic() - started)
    return int(has_failed)


def main() -> int:
    options = _parse_options()
    logging.basicConfig(format="%(message)s", level=logging.INFO)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, MOST_OPEN_FILES), most))
    # Kafka and Solr would outlive a sudden exit.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    print_machine()
    try:
        with tempfile.TemporaryDirectory(prefix="streamcrawl-benchmark-") as folder, ExitStack() as stack:
            bench = Bench(Path(folder), stack, options.runs, options.skip)
            return _measure(bench, options.cases or list(map(_choice, CASES)), options.runs)
    except (CrawlError, OSError) as error:
        print(f"benchmark: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


if __name__ == "__main__":
    sys.exit(main())
