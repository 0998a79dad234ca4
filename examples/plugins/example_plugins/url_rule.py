"""A URL rule: it is given a normalised URL, and returns a reason to reject it, or None."""

from urllib.parse import parse_qs, urlsplit

LAST_PAGE = 50


def shallow_paging(url: str) -> str | None:
    """Follow a paged list only so far."""
    for page in parse_qs(urlsplit(url).query).get("page", []):
        if page.isdecimal() and int(page) > LAST_PAGE:
            return f"past page {LAST_PAGE}"
    return None
