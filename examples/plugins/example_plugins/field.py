"""A field plugin that notes the course codes, such as CS101, that a document mentions."""

import re

from streams.parse.document import Document
from streams.records.fetching import FetchedContent

_COURSE_CODE = re.compile(r"\b[A-Z]{2,4}[0-9]{3}\b")


def course_codes(content: FetchedContent, document: Document) -> dict[str, list[str]]:
    return {"course": _COURSE_CODE.findall(document.text)}
