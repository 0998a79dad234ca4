"""The records of the index stage."""

from datetime import datetime
from typing import Literal

from msgspec import Struct, field

from streams.records.fetching import PageText


class Content(Struct):
    """One version of a page's text."""

    url: str
    version: int
    digest: str
    fetch_time: float
    text: PageText
    found_time: float = 0.0


class Listing(Struct, omit_defaults=True):
    """Whether a page belongs in the index, and with what."""

    url: str
    version: int
    visible: bool
    content: int
    reason: str = ""
    boost: float = 0.0
    anchors: list[str] = field(default_factory=list)
    metadata: dict[str, str] = field(default_factory=dict)
    adopted_ids: list[str] = field(default_factory=list)


class Rewrite(Struct):
    """A page's document is to be written to the search index again."""

    url: str


class Entry(Struct):
    """A page's place in the index."""

    version: int
    shown: Listing
    stamp: int = 0
    """The version at which the document last changed; zero if there never was one."""
    waiting: Listing | None = None
    """A newer listing, whose text has yet to arrive."""
    change: str = ""
    """What this version told the changes topic."""


class Drained(Struct):
    """A search index holds every document up to this place in the order of stamps."""

    version: int
    sink: str
    place: bytes


class Refusal(Struct):
    """A search index would not take a page's document as it was at this stamp."""

    url: str
    stamp: int
    sink: str
    cause: str


class Change(Struct):
    """A document entered the index, got new content, or left."""

    url: str
    change: Literal["added", "changed", "removed"]
    reason: str
    time: datetime
