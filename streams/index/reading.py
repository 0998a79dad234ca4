"""Documents, read from the index stage's table."""

from collections.abc import Iterator

from msgspec import Struct

from streams.compression import unpack_text
from streams.index.sink import Document
from streams.index.stage import CONTENT, DRAINED, ENTRY, QUEUE, QUEUE_KEY_START, REFUSAL, content_key
from streams.records.indexing import Content, Drained, Entry, Refusal
from streams.records.rows import from_row
from streams.stage import NUMBER, View
from streams.urls.keys import url_key


class Update(Struct):
    """A document as it is now, or None for one that was removed."""

    url: str
    document: Document | None
    adopted_ids: list[str]
    found_time: float = 0.0
    """When the URL was discovered, if this is its first document."""


class Delivery(Struct):
    """What the search index that was written last has made of a document's latest form."""

    is_written: bool
    refusal: str | None = None


def _content(view: View, key: bytes, entry: Entry) -> Content | None:
    stored = view.get(content_key(key, entry.shown.content)) if entry.shown.visible else None
    return None if stored is None else from_row(stored, Content)


def _document(entry: Entry, content: Content | None) -> Document | None:
    if content is None:
        return None
    listing, text = entry.shown, content.text
    return Document(
        url=listing.url,
        version=entry.stamp,
        title=text.title,
        content=unpack_text(text.text_zstd),
        anchors=listing.anchors,
        digest=content.digest,
        boost=listing.boost,
        fetch_time=content.fetch_time,
        media_type=text.media_type,
        length=text.length,
        language=text.language,
        last_modified=text.headers.get("last-modified", ""),
        description=text.description,
        keywords=text.keywords,
        metadata=listing.metadata,
        published_time=text.published_time,
        modified_time=text.modified_time,
        access=text.access,
        fields=text.fields,
    )


def documents(view: View, subject: str, start: bytes) -> Iterator[tuple[bytes, Document | None]]:
    for key, value in view.scan(ENTRY, start):
        entry = from_row(value, Entry)
        yield key, _document(entry, _content(view, key[1:], entry))


def updates(view: View, subject: str, start: bytes) -> Iterator[tuple[bytes, Update]]:
    """In the order of their last change."""
    for place, _ in view.scan(QUEUE, start):
        key = place[QUEUE_KEY_START:]
        entry = from_row(view.get(ENTRY + key) or b"", Entry)
        content = _content(view, key, entry)
        found_time = content.found_time if content and entry.change == "added" else 0.0
        yield place, Update(entry.shown.url, _document(entry, content), entry.shown.adopted_ids, found_time)


def contents(view: View, subject: str, start: bytes) -> Iterator[tuple[bytes, Content]]:
    """Every version that is held, the oldest first."""
    for key, stored in view.scan(CONTENT + (url_key(subject) + b"\0" if subject else b""), start):
        yield key, from_row(stored, Content)


def deliveries(view: View, subject: str, start: bytes) -> Iterator[tuple[bytes, Delivery]]:
    """For a URL with a document."""
    key = url_key(subject)
    if (stored := view.get(ENTRY + key)) is None or not (entry := from_row(stored, Entry)).shown.visible:
        return
    sinks = (from_row(value, Drained) for _, value in view.scan(DRAINED))
    latest = max(sinks, key=lambda drained: drained.version, default=None)
    if latest is None or QUEUE + NUMBER.pack(entry.stamp) + key >= latest.place:
        yield key, Delivery(is_written=False)
    elif (stored := view.get(REFUSAL + key)) and (refusal := from_row(stored, Refusal)).sink == latest.sink:
        yield key, Delivery(is_written=False, refusal=refusal.cause)
    else:
        yield key, Delivery(is_written=True)


def drained_place(view: View, sink: str) -> bytes:
    stored = view.get(DRAINED + sink.encode())
    return from_row(stored, Drained).place if stored else b""
