"""One pass over the tree of an HTML page, which notes its metadata and links and removes what is not text."""

from selectolax.lexbor import LexborHTMLParser, LexborNode

from streams.config import CrawlConfig
from streams.parse.directives import meta_directives
from streams.parse.document import Document, Refresh
from streams.parse.html_dates import DATE_NAMES
from streams.parse.markup import is_inside, without_gaps
from streams.parse.outlinks import Link, leads_to_list, leads_to_page, read_refresh

# Each name costs a test of every element. [href] stands for a, area, link and base.
_SELECTOR = '[href]:not([href^="#"]),meta,title,script,style,frame,iframe,noframes,noembed,time'
_NOT_TEXT = frozenset({"title", "script", "style", "iframe", "noframes", "noembed"})


class Scan:
    def __init__(self, tree: LexborHTMLParser, robot_names: frozenset[str], crawl: CrawlConfig) -> None:
        self.document = Document(text="")
        self.links: list[Link] = []
        self.list_hrefs: list[str] = []
        self.base_href: str | None = None
        self.canonical_href = ""
        self.refresh: Refresh | None = None
        self.dates: dict[str, str] = {}
        self.times: list[LexborNode] = []
        self.json_ld: list[str] = []
        self._robot_names = robot_names
        self._crawl = crawl
        for node in tree.css(_SELECTOR):
            tag = node.tag
            if tag == "a" or tag == "area":
                self.links.append(node)
            elif tag == "link":
                self._read_link(node)
            elif tag == "meta":
                self._read_meta(node)
            else:
                self._read_other(node, tag)

    def _read_link(self, node: LexborNode) -> None:
        attributes = node.attributes
        href, rel = attributes.get("href"), attributes.get("rel")
        if not href or not rel or rel == "stylesheet":
            return
        if leads_to_page(rel, attributes.get("type")):
            self.links.append(href)
            # The body may hold what visitors wrote, and they must not be able to hide the page.
            if "canonical" in rel.lower() and not self.canonical_href and is_inside(node, ("head",)):
                self.canonical_href = href
        elif leads_to_list(rel, attributes.get("type"), self._crawl):
            self.links.append(href)
            self.list_hrefs.append(href)

    def _read_meta(self, node: LexborNode) -> None:
        attributes = node.attributes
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
        elif name == "refresh":
            self._read_refresh(node, content)
        elif (
            name in DATE_NAMES
            or (name := (attributes.get("property") or attributes.get("itemprop") or "").lower())
            in DATE_NAMES
        ):
            self.dates.setdefault(name, content)

    def _read_refresh(self, node: LexborNode, content: str) -> None:
        refresh = read_refresh(content)
        if refresh is None:
            return
        if refresh.target:
            self.links.append(refresh.target)
        # In <noscript> it leads to a request to turn scripts on.
        if self.refresh is None and "http-equiv" in node.attributes and not is_inside(node, ("noscript",)):
            self.refresh = refresh

    def _read_other(self, node: LexborNode, tag: str | None) -> None:
        if tag == "script":
            if "ld+json" in (node.attributes.get("type") or "").lower():
                self.json_ld.append(without_gaps(node.text()))
        elif tag == "title":
            # In SVG, a title is a tooltip.
            if not self.document.title and not is_inside(node, ("svg",)):
                self.document.title = without_gaps(node.text())
        elif tag == "time":
            self.times.append(node)
        elif tag == "base":
            if self.base_href is None:
                self.base_href = node.attributes.get("href") or ""
        elif tag in ("frame", "iframe") and (source := node.attributes.get("src")):
            self.links.append(source)
        if tag in _NOT_TEXT:
            node.decompose(recursive=False)
