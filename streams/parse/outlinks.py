"""Picks the links of an HTML page that lead to other pages, and their anchors."""

import re

from selectolax.lexbor import LexborNode

from streams.config import LinksConfig
from streams.parse.markup import without_gaps
from streams.parse.media_types import HTML, XHTML, declared_type
from streams.parse.resolver import Resolver
from streams.parse.text import tidy_line

MAX_LINK_BYTES = 16_000_000
_FRAMING_BYTES = 8

_NAVIGATION_RELS = frozenset(
    {"next", "prev", "previous", "first", "last", "begin", "end", "start", "up", "parent", "top", "home"}
    | {"contents", "toc", "index", "glossary", "chapter", "section", "subsection", "appendix", "archives"}
    | {"author", "copyright", "license", "privacy-policy", "terms-of-service", "help", "bookmark"}
    | {"canonical"}
)
# These lead to a page or, as their type says, to a feed or a description for machines.
_TYPED_RELS = frozenset({"alternate", "search"})
_RESOURCE_RELS = frozenset({"stylesheet", "icon", "preload", "modulepreload"})
_REFRESH = re.compile(
    r"""\s*+[\d.]++[\s;,]++(?>url\s*+=\s*+|)(?:"([^"]*)|'([^']*)|(.+))""", re.IGNORECASE | re.DOTALL
)

# An element that may have an anchor, or the href of one that has none.
Link = LexborNode | str


def rel_tokens(rel: str) -> list[str]:
    return rel.lower().replace(",", " ").split()


def leads_to_page(rel: str, content_type: str | None) -> bool:
    """Judge a `<link>` element."""
    if rel in _NAVIGATION_RELS:
        return True
    rels = rel_tokens(rel)
    if "nofollow" in rels or not _RESOURCE_RELS.isdisjoint(rels):
        return False
    if not _NAVIGATION_RELS.isdisjoint(rels):
        return True
    return not _TYPED_RELS.isdisjoint(rels) and declared_type(content_type or HTML) in (HTML, XHTML)


def refresh_href(content: str) -> str:
    found = _REFRESH.match(content)
    return (found[1] or found[2] or found[3] or "") if found else ""


def collect_outlinks(url: str, links: list[Link], resolver: Resolver, limits: LinksConfig) -> dict[str, str]:
    """Return the first non-empty anchor of each distinct target, in document order."""
    anchors: dict[str, str] = {}
    known_target = resolver.known.get
    room = MAX_LINK_BYTES
    for link in links:
        if isinstance(link, str):
            href, rel = link, None
        else:
            attributes = link.attributes
            href, rel = attributes.get("href") or "", attributes.get("rel")
        if "#" in href:
            href = href.partition("#")[0]
        target = known_target(href)
        if target is None:
            target = resolver.target_of(href)
        earlier_anchor = anchors.get(target)
        if earlier_anchor or not target or target == url or (rel and "nofollow" in rel_tokens(rel)):
            continue
        if earlier_anchor is None:
            if len(anchors) >= limits.max_outlinks:
                continue
            room -= len(target) + _FRAMING_BYTES
        anchor = "" if isinstance(link, str) else _anchor_of(link, limits.max_anchor_length)
        room -= len(anchor.encode())
        if room < 0:
            break
        anchors[target] = anchor
    return anchors


def _anchor_of(link: LexborNode, max_length: int) -> str:
    if text := tidy_line(link.text_lexbor(), max_length):
        return text
    alts = [node.attributes.get("alt") or "" for node in link.traverse() if node.tag in ("img", "area")]
    return tidy_line(without_gaps(" ".join(alts)), max_length)
