"""Fills and searches a Solr core or collection."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import msgspec

from streams.config import MEBIBYTE, IndexConfig
from streams.errors import CrawlError
from streams.index.fields import document_id, solr_fields
from streams.index.ranking import FIELD_WEIGHTS, SOLR_LINK_FACTOR
from streams.index.sink import Document, Hit, Rejection
from streams.index.snippets import snippet
from streams.index.solr_client import UNFILTERED, Refused, SolrClient, text_of
from streams.index.solr_ids import check_ids
from streams.index.solr_schema import CoreSchema
from streams.index.words import query_phrases
from streams.resources import SOLR_CONFIGSET

REQUEST_BYTES = 2 * MEBIBYTE
_DELETES_PER_REQUEST = 1000
_FIRST_ROWS = 1000
_NO_ACCESS_FIELD = "it has an access label, and the core has no indexed string field named access"


class _Encoded(NamedTuple):
    document: Document
    json: bytes


class SolrIndex:
    def __init__(self, config: IndexConfig) -> None:
        self._client = SolrClient(config)
        self._id_style = config.id_style
        self._checked_schema: CoreSchema | None = None

    @property
    def identity(self) -> str:
        return self._client.url

    def check(self) -> None:
        """Raise `CrawlError` unless the core answers and can take our documents. Writes nothing."""
        self._check()

    def write(
        self, documents: Sequence[Document], removed_urls: Sequence[str], removed_ids: Sequence[str] = ()
    ) -> list[Rejection]:
        schema = self._checked_schema or self._check()
        rejections: list[Rejection] = []
        for batch in _batches(self._encode(documents, schema, rejections)):
            if refused := self._add(batch):
                # If the schema has changed under us, the documents are not to blame.
                self._check()
                rejections += refused
        written = {document_id(document.url, self._id_style) for document in documents}
        # What was public of a page must not stay once the page has a label.
        withdrawn = [each.document.url for each in rejections if each.document.access]
        ids = [document_id(url, self._id_style) for url in (*removed_urls, *withdrawn)]
        ids += [each for each in removed_ids if each not in written]
        for start in range(0, len(ids), _DELETES_PER_REQUEST):
            self._client.update(msgspec.json.encode({"delete": ids[start : start + _DELETES_PER_REQUEST]}))
        return rejections

    def commit(self) -> None:
        self._client.update(b'{"commit": {"softCommit": true, "waitSearcher": true}}')

    def close(self) -> None:
        self._client.close()

    def search(self, query: str, limit: int, access: Sequence[str] = ()) -> list[Hit]:
        """A labelled document is found only if its label is in `access`."""
        schema = self._checked_schema or self._read_schema()
        phrases = query_phrases(query)
        weights = [f"{name}^{weight}" for name, weight in FIELD_WEIGHTS.items() if schema.is_searchable(name)]
        if not weights:
            raise CrawlError(f"the Solr core at {self.identity} has no title, anchor or content to search")
        if not phrases or limit <= 0:
            return []
        ask = partial(
            self._client.search,
            _query(phrases),
            defType="edismax",
            qf=" ".join(weights),
            uf="-*",
            expandMacros="false",
            pf="",
            mm=0,
            tie=1,
            boost=SOLR_LINK_FACTOR if schema.can_rank_by("boost") else "1",
            fl="url,title,content,score",
            fq=_access_filter(access) if schema.takes("access") else "*:*",
            **{"q.op": "OR", **UNFILTERED},
        )
        # SolrCloud sets memory aside for every row that is asked for, however few match.
        found = ask(rows=min(limit, _FIRST_ROWS))
        if (rows := min(limit, found.hits)) > _FIRST_ROWS:
            found = ask(rows=rows)
        return [
            Hit(
                text_of(hit, "url"),
                text_of(hit, "title"),
                snippet(text_of(hit, "content"), phrases),
                hit["score"],
            )
            for hit in found.docs
        ]

    def _read_schema(self) -> CoreSchema:
        return CoreSchema(self._client.get_json("schema?wt=json").get("schema", {}))

    def _check(self) -> CoreSchema:
        self._checked_schema = None
        schema = self._read_schema()
        if mismatches := schema.mismatches():
            raise CrawlError(
                f"the Solr core at {self.identity} does not fit: {'; '.join(mismatches)}; "
                f"change its schema, or create a core from the configset in {SOLR_CONFIGSET}"
            )
        check_ids(self._client, self._id_style)
        self._checked_schema = schema
        return schema

    def _encode(
        self, documents: Iterable[Document], schema: CoreSchema, rejections: list[Rejection]
    ) -> Iterator[_Encoded]:
        for document in documents:
            if document.access and not schema.takes("access"):
                rejections.append(Rejection(document, _NO_ACCESS_FIELD))
                continue
            fields = solr_fields(document, self._id_style) | {"version": document.version}
            try:
                json = msgspec.json.encode(
                    {name: value for name, value in fields.items() if schema.takes(name)}
                )
            except UnicodeEncodeError as error:
                rejections.append(Rejection(document, f"the text is not valid Unicode: {error.reason}"))
            else:
                yield _Encoded(document, json)

    def _add(self, batch: Sequence[_Encoded]) -> list[Rejection]:
        """Solr gives up at the first bad document, so halve the batch until that one stands alone."""
        try:
            self._client.update(b"[%b]" % b",".join(each.json for each in batch))
        except Refused as refusal:
            if len(batch) == 1:
                return [Rejection(batch[0].document, str(refusal))]
            middle = len(batch) // 2
            return self._add(batch[:middle]) + self._add(batch[middle:])
        return []


def _batches(documents: Iterable[_Encoded]) -> Iterator[list[_Encoded]]:
    """A document larger than the bound travels alone."""
    batch: list[_Encoded] = []
    size = 0
    for document in documents:
        if batch and size + len(document.json) + 1 >= REQUEST_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(document)
        size += len(document.json) + 1
    if batch:
        yield batch


def _query(phrases: Sequence[str]) -> str:
    """Inside quotes nothing is syntax, and a phrase holds no quote or backslash."""
    required = " ".join(f'+"{phrase}"' for phrase in phrases)
    return f'{required} "{" ".join(phrases)}"' if len(phrases) > 1 else required


def _access_filter(labels: Sequence[str]) -> str:
    quoted = (label.replace("\\", "\\\\").replace('"', '\\"') for label in labels if label)
    return " OR ".join(["(*:* -access:[* TO *])", *(f'access:"{label}"' for label in quoted)])
