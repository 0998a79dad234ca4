"""URLs, hosts and seeds as people type them."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping

import msgspec

from streams.errors import UsageError
from streams.records.fetching import InjectMode, Seed
from streams.urls.keys import host_of
from streams.urls.normalise import BadUrl, normalise_typed
from streams.urls.seeds import BadSeed, parse_seed_message

GivenSeed = str | Mapping[str, object] | Seed
"""A line or an object, as on the seeds topic. A `Seed` has been read already."""


def typed_url(text: str) -> str:
    if not isinstance(text, str):
        raise UsageError(f"a URL or host is a string, not a {type(text).__name__}; give each as an argument")
    try:
        return normalise_typed(text)
    except BadUrl as error:
        raise UsageError(f"{text.rpartition('@')[2][:200]!r} is not a usable URL: {error}") from None


def typed_host(text: str) -> str:
    return host_of(typed_url(text))


def typed_subject(text: str) -> str:
    """A name without a slash is a host."""
    url = typed_url(text)
    return url if "/" in text else host_of(url)


def typed_seeds(given: str | Iterable[GivenSeed], mode: InjectMode) -> Iterator[Seed]:
    """A bad seed in a list is refused before any is used. A stream stops at it."""
    if isinstance(given, str | Mapping):
        given = [given]
    seeds = (seed for each in given for seed in _read(each, mode))
    return iter(list(seeds)) if isinstance(given, list | tuple | set) else seeds


def _read(given: GivenSeed, mode: InjectMode) -> Iterator[Seed]:
    if isinstance(given, Seed):
        yield given
        return
    try:
        message = os.fsencode(given) if isinstance(given, str) else msgspec.json.encode(dict(given))
    except UnicodeEncodeError as error:
        raise UsageError(f"bad seed: it is not valid Unicode: {error.reason}") from None
    for seed in parse_seed_message(message):
        if isinstance(seed, BadSeed):
            raise UsageError(f"bad seed: {seed}")
        seed.time, seed.mode = time.time(), mode if seed.mode == "keep" else seed.mode
        yield seed
