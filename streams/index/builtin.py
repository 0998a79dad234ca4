"""The search index of an embedded crawl: a tantivy folder with one writer and any number of readers."""

import shutil
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import tantivy

from streams.config import MEBIBYTE
from streams.errors import CrawlError
from streams.index.builtin_schema import SCHEMA, register_analyzers, shown_page, to_entry, to_query
from streams.index.fields import document_id
from streams.index.sink import Document, Hit, Rejection
from streams.index.snippets import snippet
from streams.index.words import query_phrases
from streams.read_only import read_untouched

_WRITER_MEMORY = 64 * MEBIBYTE
_SHARE_SECONDS = 0.2
_CAUSES = {
    "LockBusy": "another process is writing to it",
    "schema does not match": "another version made it; delete that folder, and the next crawl fills it again",
}


class BuiltinIndex:
    def __init__(self, path: Path) -> None:
        self._path = path
        with _reported(f"cannot open the search index in {path}"):
            path.mkdir(parents=True, exist_ok=True)
            identity_file = path / "identity"
            if not tantivy.Index.exists(str(path)):
                identity_file.unlink(missing_ok=True)
            index = tantivy.Index(SCHEMA, str(path))
            index.config_reader("manual")
            register_analyzers(index)
            self._writer = index.writer(_WRITER_MEMORY, num_threads=1)
            if not identity_file.exists() or not identity_file.read_text():
                identity_file.write_text(uuid.uuid4().hex)
            self._identity = f"builtin:{identity_file.read_text()}"
        self._is_changed = False
        self._closed = threading.Event()
        threading.Thread(target=_share_until, args=(path, self._closed), daemon=True).start()

    @property
    def identity(self) -> str:
        return self._identity

    def write(
        self, documents: Sequence[Document], removed_urls: Sequence[str], removed_ids: Sequence[str] = ()
    ) -> list[Rejection]:
        rejections = []
        self._is_changed |= bool(documents or removed_urls)
        with _reported(f"cannot write to the search index in {self._path}"):
            for document in documents:
                try:
                    entry = to_entry(document)
                except UnicodeEncodeError as error:
                    rejections.append(Rejection(document, f"the text is not valid Unicode: {error.reason}"))
                    continue
                self._remove(document.url)
                self._writer.add_document(entry)
            for url in removed_urls:
                self._remove(url)
        return rejections

    def commit(self) -> None:
        if self._is_changed:
            with _reported(f"cannot write to the search index in {self._path}"):
                self._writer.commit()
            self._is_changed = False

    def close(self) -> None:
        """Release the index. What was written since the last commit is dropped."""
        if not self._closed.is_set():
            self._closed.set()
            with _reported(f"cannot close the search index in {self._path}"):
                self._writer.wait_merging_threads()
            _share(self._path)

    def _remove(self, url: str) -> None:
        self._writer.delete_documents_by_term("id", document_id(url, "hash"))


def _share(path: Path) -> None:
    """tantivy keeps this one file to its owner, and no other user could search."""
    with suppress(OSError):
        shutil.copymode(path / "identity", path / "meta.json")


def _share_until(path: Path, closed: threading.Event) -> None:
    """Merges replace the file too, and tell nobody."""
    while not closed.wait(_SHARE_SECONDS):
        _share(path)


def search(path: Path, query: str, limit: int, access: Sequence[str] = ()) -> list[Hit]:
    """A labelled document is found only if its label is in `access`."""
    with _reported(f"cannot read the search index in {path}"):
        if not path.is_dir() or not tantivy.Index.exists(str(path)):
            raise CrawlError(f"there is no search index in {path}; a crawl without --no-index builds one")
        return read_untouched(
            path,
            is_hidden=lambda name: name.startswith("."),  # The locks, and the writer's list of files.
            read=lambda links: _search(links, query, limit, access),
        )


def _search(path: Path, query: str, limit: int, access: Sequence[str]) -> list[Hit]:
    with _reported(f"cannot read the search index in {path}"):
        index = tantivy.Index(SCHEMA, str(path))
        index.config_reader("manual")
        searcher = index.searcher()
        phrases = query_phrases(query)
        # tantivy reserves memory for as many hits as are asked for.
        limit = min(limit, searcher.num_docs)
        if limit <= 0:
            return []
        found = searcher.search(to_query(phrases, access), limit, count=False, weight_by_field="weight")
        hits = []
        for score, address in found.hits:
            page = shown_page(searcher.doc(address))
            hits.append(Hit(page.url, page.title, snippet(page.content, phrases), score))
        return hits


@contextmanager
def _reported(failure: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:  # tantivy raises ValueError for every kind of failure.
        cause = next((plain for sign, plain in _CAUSES.items() if sign in str(error)), str(error))
        raise CrawlError(f"{failure}: {' '.join(cause.split())}") from error
