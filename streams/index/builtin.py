"""The search index of an embedded crawl: a tantivy folder with one writer and any number of readers."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec
import tantivy
from tantivy import Filter, Occur, Query

from streams.config import MEBIBYTE
from streams.errors import CrawlError
from streams.index.fields import document_id
from streams.index.ranking import FIELD_WEIGHTS, link_factor
from streams.index.sink import Document, Hit, Rejection
from streams.index.snippets import snippet
from streams.index.words import LONGEST_TOKEN, query_phrases, space_out

_WRITER_MEMORY = 64 * MEBIBYTE
_ANALYZER_NAME = "words"


class _Shown(msgspec.Struct, array_like=True):
    """What a hit shows. The indexed fields cannot serve, because their text is spaced out."""

    url: str
    title: str
    content: str


class BuiltinIndex:
    def __init__(self, path: Path) -> None:
        self._path = path
        with _reported(f"cannot open the search index in {path}"):
            path.mkdir(parents=True, exist_ok=True)
            identity_file = path / "identity"
            if not tantivy.Index.exists(str(path)):
                identity_file.unlink(missing_ok=True)
            index = tantivy.Index(_schema(), str(path))
            index.config_reader("manual")
            index.register_tokenizer(_ANALYZER_NAME, _analyzer())
            self._writer = index.writer(_WRITER_MEMORY, num_threads=1)
            if not identity_file.exists() or not identity_file.read_text():
                identity_file.write_text(uuid.uuid4().hex)
            self._identity = f"builtin:{identity_file.read_text()}"
        self._is_changed = False
        self._is_closed = False

    @property
    def identity(self) -> str:
        return self._identity

    def write(self, documents: Sequence[Document], removed_urls: Sequence[str]) -> list[Rejection]:
        rejections = []
        self._is_changed |= bool(documents or removed_urls)
        with _reported(f"cannot write to the search index in {self._path}"):
            for document in documents:
                try:
                    entry = _entry(document)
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
        if not self._is_closed:
            self._is_closed = True
            with _reported(f"cannot close the search index in {self._path}"):
                self._writer.wait_merging_threads()

    def _remove(self, url: str) -> None:
        self._writer.delete_documents_by_term("id", document_id(url, "hash"))


def search(path: Path, query: str, limit: int) -> list[Hit]:
    with _reported(f"cannot read the search index in {path}"):
        if not path.is_dir() or not tantivy.Index.exists(str(path)):
            raise CrawlError(f"there is no search index in {path}; a crawl without --no-index builds one")
        index = tantivy.Index.open(str(path))
        index.config_reader("manual")
        searcher = index.searcher()
        phrases = query_phrases(query)
        # tantivy reserves memory for as many hits as are asked for.
        limit = min(limit, searcher.num_docs)
        if limit <= 0:
            return []
        found = searcher.search(_query(index.schema, phrases), limit, count=False, weight_by_field="weight")
        hits = []
        for score, address in found.hits:
            page = msgspec.msgpack.decode(searcher.doc(address)["shown"][0], type=_Shown)
            hits.append(Hit(page.url, page.title, snippet(page.content, phrases), score))
        return hits


@contextmanager
def _reported(failure: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:  # tantivy raises ValueError for every kind of failure.
        cause = "another process is writing to it" if "LockBusy" in str(error) else str(error)
        raise CrawlError(f"{failure}: {' '.join(cause.split())}") from error


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("id", tokenizer_name="raw", index_option="basic")
    for field in FIELD_WEIGHTS:
        builder.add_text_field(field, tokenizer_name=_ANALYZER_NAME)
    builder.add_float_field("weight", fast=True)
    builder.add_bytes_field("shown", stored=True)
    return builder.build()


def _analyzer() -> tantivy.TextAnalyzer:
    builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple())
    for step in (Filter.remove_long(LONGEST_TOKEN + 1), Filter.lowercase(), Filter.ascii_fold()):
        builder = builder.filter(step)
    return builder.build()


def _entry(document: Document) -> tantivy.Document:
    entry = tantivy.Document()
    entry.add_bytes("shown", msgspec.msgpack.encode(_Shown(document.url, document.title, document.content)))
    entry.add_text("id", document_id(document.url, "hash"))
    entry.add_text("title", space_out(document.title))
    entry.add_text("content", space_out(document.content))
    for anchor in document.anchors:
        entry.add_text("anchor", space_out(anchor))
    # tantivy multiplies a hit's score by log2(2 + weight).
    entry.add_float("weight", 2 ** link_factor(document.boost) - 2)
    return entry


def _query(schema: tantivy.Schema, phrases: Sequence[str]) -> Query:
    analyzer = _analyzer()
    token_lists = [tokens for phrase in phrases if (tokens := analyzer.analyze(space_out(phrase)))]
    clauses = [(Occur.Must, _in_any_field(schema, tokens)) for tokens in token_lists]
    if len(token_lists) > 1:
        together = [token for tokens in token_lists for token in tokens]
        clauses.append((Occur.Should, _in_any_field(schema, together)))
    return Query.boolean_query(clauses)


def _in_any_field(schema: tantivy.Schema, tokens: Sequence[str]) -> Query:
    def in_field(field: str) -> Query:
        if len(tokens) == 1:
            return Query.term_query(schema, field, tokens[0])
        return Query.phrase_query(schema, field, list(tokens))

    return Query.boolean_query(
        [
            (Occur.Should, Query.boost_query(in_field(field), weight))
            for field, weight in FIELD_WEIGHTS.items()
        ]
    )
