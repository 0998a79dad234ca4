"""From the command line to settings, URLs and seeds."""

import logging
import os
import re
import time
from argparse import Namespace
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from streams import settings
from streams.cli.output import printable
from streams.errors import UsageError
from streams.records.fetching import InjectMode, Seed
from streams.settings import Values

log = logging.getLogger(__name__)


def given_values(options: Namespace) -> Values:
    """Options override --set, which overrides the environment, which overrides the file."""
    file = options.config or os.environ.get("STREAMCRAWL_CONFIG")
    values = settings.from_file(file) if file else {}
    values |= settings.from_environment(os.environ)
    if options.dir and options.command != "worker":
        values.pop("kafka.brokers", None)
    values |= settings.from_assignments(options.set)
    for name, value in vars(options).items():
        if "." in name and value is not None:
            values[name] = settings.read_value(name, value, "options")
    return values


def folder_path(options: Namespace) -> Path:
    path = Path(options.dir or os.environ.get("STREAMCRAWL_DIR") or "crawl").expanduser()
    if path.exists() and not path.is_dir():
        raise UsageError(f"--dir {path} is a file, not a folder")
    return path


def typed_regex(text: str | None) -> re.Pattern[str]:
    try:
        return re.compile(text or "")
    except re.error as error:
        raise UsageError(f"--regex {text!r}: {error}") from None


class GivenSeeds:
    """The seeds of a command, as a stream. One that cannot be used is reported, and the rest go on."""

    def __init__(self, options: Namespace) -> None:
        from streams.cli.seed_files import read_seeds
        from streams.urls.seeds import parse_seed_message

        self.accepted = self.rejected = 0
        self._mode: InjectMode = getattr(options, "mode", "keep")
        for path in options.seeds:
            if path != "-" and not Path(path).exists():
                raise UsageError(f"cannot read seeds from {path}: no such file or folder")
        typed = (parse_seed_message(os.fsencode(url)) for url in options.urls)
        seeds = self._usable(chain(*typed, *map(read_seeds, options.seeds)))
        first = list(islice(seeds, 1))
        if not first and self.rejected:
            raise SystemExit(UsageError.exit_code)  # Each has had its line.
        if not first and (options.urls or options.seeds):
            raise UsageError(f"there are no seeds in {', '.join(options.seeds) or 'the arguments'}")
        self.is_empty = not first
        self._seeds = chain(first, seeds)

    def _usable(self, lines: Iterable[Seed | ValueError]) -> Iterator[Seed]:
        for seed in lines:
            if isinstance(seed, Seed):
                self.accepted += 1
                seed.time, seed.mode = time.time(), self._mode
                yield seed
            else:
                self.rejected += 1
                log.warning("bad seed: %s", printable(str(seed)))

    def __iter__(self) -> Iterator[Seed]:
        return self._seeds
