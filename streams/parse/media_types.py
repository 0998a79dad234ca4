"""Names the format of a response."""

import re

from w3lib.encoding import read_bom, to_unicode

HTML = "text/html"
XHTML = "application/xhtml+xml"
PLAIN_TEXT = "text/plain"

# The placeholders, the length and the binary bytes are those of the WHATWG MIME Sniffing standard.
_PLACEHOLDERS = ("unknown/unknown", "application/unknown", "*/*")
_SNIFFED_BYTES = 1445
_BINARY = re.compile("[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_HTML_TAG = re.compile(
    r"<(?:!doctype html|html|head|body|title|meta|script|style|iframe|h1|div|font|table|ul|a|b|br|p)[\s/>]"
)
_TYPE_END = re.compile(r"[;,\s]")


def declared_type(content_type: str) -> str:
    """Return the media type in a Content-Type header, or "" if it names none."""
    media_type = _TYPE_END.split(content_type.lstrip(), maxsplit=1)[0].lower()
    return media_type if "/" in media_type and media_type not in _PLACEHOLDERS else ""


def sniff_type(body: bytes) -> str:
    encoding, mark = read_bom(body)
    start = to_unicode(body[len(mark or b"") : _SNIFFED_BYTES], encoding or "utf-8").lstrip().lower()
    if start.startswith("%pdf-"):
        return "application/pdf"
    if start.startswith("<?xml"):
        return XHTML if "<html" in start else "application/xml"
    if start.startswith("<!--") or (start.startswith("<") and _HTML_TAG.search(start)):
        return HTML
    return "application/octet-stream" if _BINARY.search(start) else PLAIN_TEXT
