"""The one failure of an index that is worth waiting out."""

from streams.errors import CrawlError


class IndexUnreachable(CrawlError):
    """The index did not answer, or is in trouble that may pass. The same call can be made again."""
