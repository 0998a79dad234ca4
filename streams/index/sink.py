"""What a search index must do to be filled by the index stage."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from msgspec import Struct, field


class Document(Struct):
    url: str
    version: int
    title: str
    content: str
    anchors: list[str]
    digest: str
    boost: float
    fetch_time: float
    media_type: str
    length: int
    language: str
    last_modified: str
    description: str
    keywords: str
    metadata: dict[str, str]
    published_time: float | None = None
    modified_time: float | None = None
    access: str = ""
    fields: dict[str, list[str]] = field(default_factory=dict)


class Hit(Struct):
    url: str
    title: str
    snippet: str
    score: float


class Rejection(NamedTuple):
    document: Document
    cause: str


class Sink(Protocol):
    """Every method may block, and raises `CrawlError` if the index cannot be reached."""

    @property
    def identity(self) -> str:
        """Names this very index. One that the crawl has not seen before is filled from the start."""

    def write(
        self, documents: Sequence[Document], removed_urls: Sequence[str], removed_ids: Sequence[str] = ()
    ) -> list[Rejection]:
        """Replace and remove documents. One that the index refuses does not stop the others.

        `removed_ids` are the Solr ids under which Nutch indexed these pages. Other indexes ignore them.
        """

    def commit(self) -> None:
        """Make everything written durable and searchable."""

    def close(self) -> None: ...
