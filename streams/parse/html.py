"""Reads HTML and XHTML."""

from contextlib import suppress

from selectolax.lexbor import LexborHTMLParser, LexborNode

from streams.config import Config
from streams.parse.directives import NOFOLLOW, meta_directives, robot_names
from streams.parse.document import Document
from streams.parse.markup import build_tree, without_gaps
from streams.parse.outlinks import Link, collect_outlinks, leads_to_page, refresh_href
from streams.parse.resolver import HrefCache, Resolver
from streams.records.fetching import FetchedContent
from streams.urls.normalise import BadUrl, resolve

# Each name costs a test of every element. [href] stands for a, area, link and base.
_SELECTOR = '[href]:not([href^="#"]),meta,title,script,style,frame,iframe,noframes,noembed'
_NOT_TEXT = frozenset({"title", "script", "style", "iframe", "noframes", "noembed"})


class HtmlReader:
    def __init__(self, config: Config) -> None:
        self._limits = config.links
        self._robot_names = robot_names(config.fetch)
        self._hrefs = HrefCache()

    def read_html(self, content: FetchedContent) -> Document:
        return self._read(content.url, build_tree(content, is_xml=False))

    def read_xhtml(self, content: FetchedContent) -> Document:
        return self._read(content.url, build_tree(content, is_xml=True))

    def _read(self, url: str, tree: LexborHTMLParser) -> Document:
        scan = _Scan(tree, self._robot_names)
        document = scan.document
        resolver = Resolver(_base_url(url, scan.base_href), self._hrefs)
        if scan.canonical_href and (canonical := resolver.target_of(scan.canonical_href)) != url:
            document.canonical = canonical
        if NOFOLLOW not in document.directives:
            document.anchor_by_target = collect_outlinks(url, scan.links, resolver, self._limits)
        if (body := tree.body) is not None:
            document.text = body.text()
        if (root := tree.root) is not None:
            declared = root.attributes
            document.language = declared.get("lang") or declared.get("xml:lang") or document.language
        return document


class _Scan:
    """One pass over a tree, which notes its metadata and links and removes what is not text."""

    def __init__(self, tree: LexborHTMLParser, names: frozenset[str]) -> None:
        self.document = Document(text="")
        self.links: list[Link] = []
        self.base_href: str | None = None
        self.canonical_href = ""
        self._robot_names = names
        for node in tree.css(_SELECTOR):
            tag = node.tag
            if tag == "a" or tag == "area":
                self.links.append(node)
            elif tag == "link":
                self._read_link(node)
            elif tag == "meta":
                self._read_meta(node.attributes)
            else:
                self._read_other(node, tag)

    def _read_link(self, node: LexborNode) -> None:
        attributes = node.attributes
        href, rel = attributes.get("href"), attributes.get("rel")
        if href and rel and leads_to_page(rel, attributes.get("type")):
            self.links.append(href)
            # The body may hold what visitors wrote, and they must not be able to hide the page.
            if "canonical" in rel.lower() and not self.canonical_href and _parent_tag(node) == "head":
                self.canonical_href = href

    def _read_meta(self, attributes: dict[str, str | None]) -> None:
        content = attributes.get("content")
        if not content:
            return
        document = self.document
        name = (attributes.get("name") or attributes.get("http-equiv") or "").strip().lower()
        if name in self._robot_names:
            document.directives |= meta_directives(content)
        elif name == "description":
            document.description = document.description or without_gaps(content)
        elif name == "keywords":
            document.keywords = document.keywords or without_gaps(content)
        elif name == "content-language":
            document.language = document.language or content
        elif name == "refresh" and (href := refresh_href(content)):
            self.links.append(href)

    def _read_other(self, node: LexborNode, tag: str | None) -> None:
        if tag == "title":
            if not self.document.title and not _is_in_drawing(node):
                self.document.title = without_gaps(node.text())
        elif tag == "base":
            if self.base_href is None:
                self.base_href = node.attributes.get("href") or ""
        elif tag in ("frame", "iframe") and (source := node.attributes.get("src")):
            self.links.append(source)
        if tag in _NOT_TEXT:
            node.decompose(recursive=False)


def _parent_tag(node: LexborNode) -> str | None:
    parent = node.parent
    return None if parent is None else parent.tag


def _is_in_drawing(node: LexborNode) -> bool:
    """In SVG, a title is a tooltip."""
    ancestor = node.parent
    while ancestor is not None and ancestor.tag != "svg":
        ancestor = ancestor.parent
    return ancestor is not None


def _base_url(url: str, base_href: str | None) -> str:
    if base_href:
        with suppress(BadUrl):
            return resolve(url, without_gaps(base_href))
    return url
