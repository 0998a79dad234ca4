"""What the reader of any format hands to the parse stage."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from streams.records.fetching import FetchedContent, Kind


@dataclass(slots=True)
class Document:
    """A page as its format describes it. The stage tidies and bounds all but the links."""

    text: str
    title: str = ""
    description: str = ""
    keywords: str = ""
    language: str = ""
    canonical: str = ""
    directives: set[str] = field(default_factory=set)
    anchor_by_target: dict[str, str] = field(default_factory=dict)
    kind: Kind = "page"
    lists: set[str] = field(default_factory=set)
    """Those of the targets that are named as sitemaps or feeds."""
    modified_by_target: dict[str, float] = field(default_factory=dict)
    dropped: Counter[str] = field(default_factory=Counter)
    """Links that were left out, by reason."""
    published_time: float | None = None
    modified_time: float | None = None
    fields: dict[str, list[str]] = field(default_factory=dict)


Reader = Callable[[FetchedContent], Document]


class Refused(Exception):
    """A reader will not take this body. The message is the cause in words."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
