"""The parse stage: turns every fetch result into a parse result, whatever its bytes are."""

import re

from msgspec.structs import replace
from xxhash import xxh3_64_digest

from streams.compression import pack_text
from streams.config import Config
from streams.parse.directives import NOFOLLOW, NOINDEX, header_directives, robot_names
from streams.parse.document import Document, Reader, Refused
from streams.parse.html import HtmlReader
from streams.parse.media_types import HTML, PLAIN_TEXT, XHTML, declared_type
from streams.parse.media_types import can_parse as can_parse
from streams.parse.plain_text import read_plain_text
from streams.parse.signatures import bytes_signature, profile_signature, text_signature
from streams.parse.sniffing import sniff_type
from streams.parse.text import tidy_line, tidy_utf8
from streams.records.fetching import FetchedContent, PageText, Parsed, ParseResult

# With the links and the headers, a parse result stays below 80 MB even if the text does not compress.
MAX_TEXT_BYTES = 60_000_000
MAX_TITLE_LENGTH = 1000
MAX_SUMMARY_LENGTH = 4000
_MAX_DETAIL_LENGTH = 300

_READABLE_TYPES = frozenset({HTML, XHTML, PLAIN_TEXT})
_PRIMARY_LANGUAGE = re.compile(r"\s*([A-Za-z]{2,3})(?![A-Za-z])")


class Parser:
    """Keeps a cache of resolved links, so use one for many pages, on one thread."""

    def __init__(self, config: Config) -> None:
        self._signature_kind = config.dedup.signature
        self._robot_names = robot_names(config.fetch)
        html = HtmlReader(config)
        self._readers: dict[str, Reader] = {
            HTML: html.read_html,
            XHTML: html.read_xhtml,
            PLAIN_TEXT: read_plain_text,
        }

    def parse(self, content: FetchedContent) -> ParseResult:
        if content.visit.outcome != "ok":
            return ParseResult(content.url, content.visit)
        try:
            return self._parse(content)
        except Refused as refusal:
            return _rejected(content, refusal.reason, str(refusal))
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # A panic in a Rust library is not an Exception.
            return _rejected(content, "parse_failed", f"{type(error).__name__}: {error}")

    def _parse(self, content: FetchedContent) -> ParseResult:
        media_type = declared_type(content.headers.get("content-type", "")) or sniff_type(content.body)
        reader = self._readers.get(media_type)
        if reader is None:
            detail = tidy_line(f"no parser for {media_type}", _MAX_DETAIL_LENGTH)
            return ParseResult(content.url, replace(content.visit, reason="unsupported_type", detail=detail))
        return ParseResult(content.url, content.visit, self._finish(content, media_type, reader(content)))

    def _finish(self, content: FetchedContent, media_type: str, document: Document) -> Parsed:
        directives = document.directives
        if header := content.headers.get("x-robots-tag"):
            directives |= header_directives(header, self._robot_names)
        links = {} if NOFOLLOW in directives else document.anchor_by_target
        text = tidy_utf8(document.text, MAX_TEXT_BYTES)
        language = _PRIMARY_LANGUAGE.match(document.language or content.headers.get("content-language", ""))
        page = PageText(
            title=tidy_line(document.title, MAX_TITLE_LENGTH),
            text_zstd=pack_text(text),
            media_type=media_type,
            length=len(content.body),
            description=tidy_line(document.description, MAX_SUMMARY_LENGTH),
            keywords=tidy_line(document.keywords, MAX_SUMMARY_LENGTH),
            language=language[1].lower() if language else "",
            headers=content.headers,
        )
        signature = self._signature(content, page.title, text)
        return Parsed(
            signature=signature,
            content_hash=_content_hash(page, text, document.canonical, signature),
            has_text=bool(text),
            noindex=NOINDEX in directives,
            canonical=document.canonical,
            targets=list(links),
            anchors=list(links.values()),
            text=page,
        )

    def _signature(self, content: FetchedContent, title: str, text: bytes) -> str:
        if not text or self._signature_kind == "bytes":
            return bytes_signature(content.url, content.body)
        if self._signature_kind == "profile":
            return profile_signature(title, text)
        return text_signature(title, text)


def _content_hash(page: PageText, text: bytes, canonical: str, signature: str) -> int:
    fields = (
        page.title,
        page.description,
        page.keywords,
        page.language,
        page.media_type,
        canonical,
        signature,
    )
    # No field holds a line end, so moving words from one field to the next changes the hash.
    return int.from_bytes(xxh3_64_digest(b"%b\n%b" % ("\n".join(fields).encode(), text)), signed=True)


def _rejected(content: FetchedContent, reason: str, detail: str) -> ParseResult:
    detail = tidy_line(detail, _MAX_DETAIL_LENGTH)
    return ParseResult(content.url, replace(content.visit, outcome="rejected", reason=reason, detail=detail))
