"""Finds the format that a body really has, which servers often misstate."""

import re

from w3lib.encoding import read_bom, to_unicode

from streams.parse.media_types import (
    BINARY,
    HTML,
    OFFICE_TYPES,
    PDF,
    PLAIN_TEXT,
    XHTML,
    XML,
    ZIP,
    is_generic,
)

# The length and the binary bytes are those of the WHATWG MIME Sniffing standard.
_SNIFFED_BYTES = 1445
_BINARY = re.compile("[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")
_HTML_TAG = re.compile(
    r"<(?:!doctype html|html|head|body|title|meta|script|style|iframe|h1|div|font|table|ul|a|b|br|p)[\s/>]"
)
_starts_as_pdf = re.compile(rb"(?:\xef\xbb\xbf)?\s{0,1000}%PDF-").match
_ZIP_MARK = b"PK\x03\x04"
_CLAIMS_PDF = (PDF, "application/x-pdf")


def real_type(declared: str, body: bytes) -> str:
    """Return the type to read the body as. Which Office format a zip holds is left to its reader."""
    if _starts_as_pdf(body):
        return PDF
    if body.startswith(_ZIP_MARK):
        return declared if declared in OFFICE_TYPES else ZIP
    if is_generic(declared):
        return sniff_type(body)
    if declared in _CLAIMS_PDF or declared in OFFICE_TYPES or declared in (XML, "text/xml"):
        if (sniffed := sniff_type(body)) in (HTML, XHTML) and b"<html" in body[:_SNIFFED_BYTES].lower():
            return sniffed
        return PDF if declared in _CLAIMS_PDF else declared
    return declared


def sniff_type(body: bytes) -> str:
    encoding, mark = read_bom(body)
    start = to_unicode(body[len(mark or b"") : _SNIFFED_BYTES], encoding or "utf-8").lstrip().lower()
    if start.startswith("<?xml"):
        return XHTML if "<html" in start else XML
    if start.startswith("<!--") or (start.startswith("<") and _HTML_TAG.search(start)):
        return HTML
    return BINARY if _BINARY.search(start) else PLAIN_TEXT
