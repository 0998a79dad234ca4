"""The crawlers that run as one command."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.processes import Arguments, Cost, Interpreter

UNTHROTTLED = ("--delay", "0", "--connections-per-host", "16")

Contender = Callable[[Interpreter, Path, list[str]], Cost]
"""Crawls the seeds, keeping its files in the empty folder that it is given."""


def _peer(name: str, python: Interpreter, folder: Path, seeds: list[str]) -> Cost:
    return python.run("benchmarks.peers", [name, folder / "pages.jsonl", *seeds])


def embedded(options: Arguments, python: Interpreter, folder: Path, seeds: list[str]) -> Cost:
    return python.run("streams", ["crawl", *seeds, "--dir", folder, "--json", *UNTHROTTLED, *options])


STANDALONE: dict[str, Contender] = {
    "scrapy": partial(_peer, "scrapy"),
    "scrapy-tuned": partial(_peer, "scrapy-tuned"),
    "floor": partial(_peer, "floor"),
    "embedded-no-index": partial(embedded, ["--no-index"]),
    "embedded": partial(embedded, []),
}
