"""Finds when an HTML page says that it was published and modified."""

from collections.abc import Iterator

from selectolax.lexbor import LexborHTMLParser, LexborNode

from streams.parse.dates import first_date
from streams.parse.json_ld import LinkedData
from streams.parse.markup import is_inside

# The most exact first.
_PUBLISHED_NAMES = (
    *("article:published_time", "og:published_time", "datepublished", "citation_publication_date"),
    *("citation_date", "dcterms.issued", "dc.date.issued", "dcterms.created", "dc.date.created"),
    *("pubdate", "publishdate", "publish_date", "publish-date", "dcterms.date", "dc.date", "date"),
)
_MODIFIED_NAMES = (
    *("article:modified_time", "og:updated_time", "datemodified", "dcterms.modified"),
    *("dc.date.modified", "last-modified", "lastmod"),
)
DATE_NAMES = frozenset(_PUBLISHED_NAMES + _MODIFIED_NAMES)

_ASIDES = ("nav", "aside", "footer")
_MAX_TIME_ELEMENTS = 50


def page_dates(
    tree: LexborHTMLParser, meta: dict[str, str], data: LinkedData, times: list[LexborNode], now: float
) -> tuple[float | None, float | None]:
    """Meta tags go before JSON-LD, and that before `<time>`."""

    def candidates(names: tuple[str, ...], key: str) -> Iterator[str]:
        yield from (meta[name] for name in names if name in meta)
        if data.mentions(key):
            yield from data.values(key)
            yield from data.values(f"mainEntity.{key}")
        # Among several articles, a time belongs to an entry and not to the page.
        if times and len(tree.tags("article")) <= 1:
            yield from _time_values(times[:_MAX_TIME_ELEMENTS], key)

    return (
        first_date(candidates(_PUBLISHED_NAMES, "datePublished"), now),
        first_date(candidates(_MODIFIED_NAMES, "dateModified"), now),
    )


def _time_values(times: list[LexborNode], key: str) -> Iterator[str]:
    unmarked = []
    for node in times:
        attributes = node.attributes
        value = attributes.get("datetime") or node.text()
        marks = f"{attributes.get('itemprop')} {attributes.get('class')}".lower()
        is_published = "publish" in marks or "pubdate" in attributes
        is_modified = "modified" in marks or "updated" in marks
        if is_published if key == "datePublished" else is_modified:
            yield value
        elif not (is_published or is_modified or attributes.get("itemprop") or is_inside(node, _ASIDES)):
            unmarked.append(value)
    if key == "datePublished":
        yield from unmarked
