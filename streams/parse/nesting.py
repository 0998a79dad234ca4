"""Refuses pages that nest so deeply that building their tree would take minutes.

The HTML algorithm searches the open elements for most tags, so it costs depth times tags. Counting tags
cannot tell the depth, because the algorithm closes many elements unasked. So the real parser is given a
slice at a time, each preceded by the elements that the slice before left open.
"""

from selectolax.lexbor import LexborHTMLParser

from streams.parse.document import Refused

# Browsers stop nesting at 512.
MAX_DEPTH = 2000
# However these nest, they take about a second at most.
_HARMLESS_TAGS = 25_000
_SLICE_BYTES = 32_768
# First leaves any comment or script. A template is the one element that may stand anywhere, even in a table.
_PROBE = b"--></script><template>"


def check_nesting(html: bytes) -> None:
    if len(html) <= _HARMLESS_TAGS * len(b"<b>") or html.count(b"<") <= _HARMLESS_TAGS:
        return
    open_tags: list[str] = []
    start = 0
    while (end := html.find(b"<", start + _SLICE_BYTES)) > 0:
        # The page's own templates would hide their content, and pass for the probe.
        markup = html[start:end].lower().replace(b"template", b"div")
        open_tags = _left_open("".join(open_tags).encode() + markup) or open_tags
        if len(open_tags) > MAX_DEPTH:
            raise Refused("too_deep", f"elements are nested more than {MAX_DEPTH} deep")
        start = end


def _left_open(markup: bytes) -> list[str]:
    """Return the start tags of the elements that are open at the end, outermost first."""
    probes = LexborHTMLParser(markup + _PROBE).tags("template")
    tags = []
    node = probes[0].parent if probes else None
    while node is not None and node.is_element_node:
        tags.append(f"<{(node.tag or '')[:32]}>")
        node = node.parent
    return tags[::-1]
