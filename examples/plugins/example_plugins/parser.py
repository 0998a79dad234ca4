"""A parser plugin for Markdown."""

import re

from streams.parse.document import Document
from streams.records.fetching import FetchedContent

_LINK = re.compile(r"\[([^\[\]]*)\]\(([^()\s]+)\)")
_HEADING = re.compile(r"^# (.+)", re.MULTILINE)


class MarkdownParser:
    media_types = frozenset({"text/markdown"})

    def __call__(self, content: FetchedContent) -> Document:
        source = content.body.decode(errors="replace")
        heading = _HEADING.search(source)
        return Document(
            text=_LINK.sub(r"\1", source),
            title=heading[1] if heading else "",
            anchor_by_target={href: anchor for anchor, href in _LINK.findall(source)},
        )


markdown = MarkdownParser()
