"""Reads text/plain, which has no title and no links."""

from w3lib.encoding import html_to_unicode

from streams.parse.document import Document
from streams.records.fetching import FetchedContent


def read_plain_text(content: FetchedContent) -> Document:
    _, text = html_to_unicode(content.headers.get("content-type"), content.body, url=content.url)
    return Document(text)
