"""An index writer from a plugin, whose failures are reported under its name."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from streams.errors import CrawlError
from streams.index.failures import IndexUnreachable
from streams.index.sink import Document, Rejection, Sink
from streams.plugins import load_plugin


class PluginSink:
    def __init__(self, name: str, target: str) -> None:
        self._name = name
        open_writer = load_plugin("index_writers", name)
        with self._reported("open"):
            self._writer: Sink = open_writer(target)
            self._identity = f"{name}:{self._writer.identity}"

    @property
    def identity(self) -> str:
        return self._identity

    def write(
        self, documents: Sequence[Document], removed_urls: Sequence[str], removed_ids: Sequence[str] = ()
    ) -> list[Rejection]:
        with self._reported("write"):
            refused = self._writer.write(documents, removed_urls, removed_ids) or ()
            return [Rejection(document, str(cause)) for document, cause in refused]

    def commit(self) -> None:
        with self._reported("commit"):
            self._writer.commit()

    def close(self) -> None:
        with self._reported("close"):
            self._writer.close()

    @contextmanager
    def _reported(self, action: str) -> Iterator[None]:
        try:
            yield
        except IndexUnreachable:
            raise
        except Exception as error:
            cause = str(error) if isinstance(error, CrawlError) else f"{type(error).__name__}: {error}"
            raise CrawlError(
                f"the index writer {self._name!r} failed to {action}: {' '.join(cause.split())}"
            ) from error
