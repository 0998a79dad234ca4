"""The crawlers that run as one command."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.processes import Cost, Interpreter

UNTHROTTLED = ("--delay", "0", "--connections-per-host", "16")

Contender = Callable[[Interpreter, Path, list[str]], Cost]
"""Crawls the seeds, keeping its files in the empty folder that it is given."""


def _peer(name: str, python: Interpreter, folder: Path, seeds: list[str]) -> Cost:
    return python.measure("benchmarks.peers", [name, folder / "pages.jsonl", *seeds])


def _embedded(options: list[str], python: Interpreter, folder: Path, seeds: list[str]) -> Cost:
    return python.measure("streams", ["crawl", *seeds, "--dir", folder / "crawl", *UNTHROTTLED, *options])


STANDALONE: dict[str, Contender] = {
    "scrapy": partial(_peer, "scrapy"),
    "scrapy-tuned": partial(_peer, "scrapy-tuned"),
    "floor": partial(_peer, "floor"),
    "embedded-no-index": partial(_embedded, ["--no-index"]),
    "embedded": partial(_embedded, []),
}
