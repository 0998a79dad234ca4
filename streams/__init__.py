"""Streamcrawl: Nutch's crawl as one continuous stream. `docs/python.md` describes these names."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streams.api import (
        BrokenLink,
        Change,
        Check,
        Crawl,
        CrawlError,
        Document,
        Explanation,
        Hit,
        Outcome,
        Preview,
        Status,
        UsageError,
    )

__all__ = [
    "BrokenLink",
    "Change",
    "Check",
    "Crawl",
    "CrawlError",
    "Document",
    "Explanation",
    "Hit",
    "Outcome",
    "Preview",
    "Status",
    "UsageError",
]


def __getattr__(name: str) -> object:
    # Every command and parser process imports this package, and most need none of these.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from streams import api

    return getattr(api, name)
