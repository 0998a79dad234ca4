"""An index writer that appends every change to the JSON Lines file named by `index.writer_target`."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from streams.index.fields import solr_fields
from streams.index.sink import Document, Rejection


class JsonLinesWriter:
    """A change may be written again after a crash, so the last line about a URL is the one that counts."""

    def __init__(self, target: str) -> None:
        path = Path(target).resolve()
        self.identity = str(path)
        self._file = path.open("a", encoding="utf-8")

    def write(
        self, documents: Sequence[Document], removed_urls: Sequence[str], removed_ids: Sequence[str] = ()
    ) -> list[Rejection]:
        changes = [solr_fields(document, "url") for document in documents]
        changes += [{"url": url, "removed": True} for url in removed_urls]
        self._file.writelines(json.dumps(change) + "\n" for change in changes)
        return []

    def commit(self) -> None:
        self._file.flush()
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()
