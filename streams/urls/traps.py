"""Recognises, from one normalised URL alone, the endless spaces that sites make by accident."""

import re
from collections import Counter

from streams.config import TrapsConfig
from streams.urls.calendars import is_far_calendar_page, search_four_digits, search_path_date

_SLASHES_IN_ORIGIN = 2
_NESTED_QUERY = re.compile(r"\?|%(?:25)*+3F")
_ESCAPED_AGAIN = re.compile(r"(?:amp(?:;|%(?:25)*+3B))++")
_names_a_thing = re.compile(
    r"(?:id|t|p|title|(?:topic|thread|post|article|story|node|item|doc|page)_?id|topic|article)=", re.I
).match


def trap_in(url: str, limits: TrapsConfig, now: float) -> str:
    """Return a reason code, or ""."""
    front, _, query = url.partition("?")
    slashes = front.count("/") - _SLASHES_IN_ORIGIN
    if slashes > limits.max_segment_repeats or slashes > limits.max_path_segments:
        segments = front.removesuffix("/").split("/")[_SLASHES_IN_ORIGIN + 1 :]
        if len(segments) - len(set(segments)) >= limits.max_segment_repeats and _repeats(segments, limits):
            return "trap_repeats"
        if len(segments) > limits.max_path_segments:
            return "trap_path_length"
    if query and _grows_endlessly(query, limits):
        return "trap_parameters"
    may_have_date = (query and search_four_digits(query)) or search_path_date(front)
    if may_have_date and is_far_calendar_page(front, query, limits, now):
        return "trap_calendar"
    return ""


def facet_family(url: str) -> str:
    """What the views of one thing have in common, if the URL looks like one of many such views."""
    path, _, query = url.partition("?")
    if "&" not in query:
        return ""
    parameters = list(filter(None, query.split("&")))
    names = sorted(filter(_names_a_thing, parameters))
    if len(parameters) - len(names) < (1 if names else 2):
        return ""
    return "?".join([path, "&".join(names)]) if names else path


def _repeats(segments: list[str], limits: TrapsConfig) -> bool:
    # Numbers repeat in dates, versions and section numbers. The limit on segments bounds them.
    counts = Counter(segment for segment in segments if not segment.isdigit())
    return max(counts.values(), default=0) > limits.max_segment_repeats


def _grows_endlessly(query: str, limits: TrapsConfig) -> bool:
    most_repeats = limits.max_segment_repeats
    separators = query.count("&")
    if separators >= most_repeats or separators >= limits.max_query_parameters:
        parameters = list(filter(None, query.split("&")))
        if len(parameters) > limits.max_query_parameters:
            return True
        if len(set(parameters)) < len(parameters) and max(Counter(parameters).values()) > most_repeats:
            return True
    # A login link that carries the page's own URL nests one level deeper on every visit.
    if ("?" in query or "3F" in query) and len(_NESTED_QUERY.findall(query)) > most_repeats:
        return True
    return "amp" in query and any(run.count("amp") > most_repeats for run in _ESCAPED_AGAIN.findall(query))
