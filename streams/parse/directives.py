"""Robots directives, from meta tags and from the X-Robots-Tag header."""

import re

from streams.config import FetchConfig

NOINDEX = "noindex"
NOFOLLOW = "nofollow"

_MEANINGS = {NOINDEX: {NOINDEX}, NOFOLLOW: {NOFOLLOW}, "none": {NOINDEX, NOFOLLOW}}
# Taken out first: their names look like an agent's, and "max-image-preview: none" is not "none".
_WITH_VALUE = re.compile(r"(?:max-(?:snippet|image-preview|video-preview)|unavailable_after)\s*:\s*[^\s,;]*")
_AGENT_PREFIX = re.compile(r"\s*([a-z][\w./-]*|\*)\s*:")
_WORD = re.compile(r"[\w-]+")


def robot_names(config: FetchConfig) -> frozenset[str]:
    """The names under which a page can address this crawler."""
    agents = (config.agent, *config.agent_aliases)
    return frozenset({"robots", "*", *(agent.partition("/")[0].strip().lower() for agent in agents)})


def meta_directives(content: str) -> set[str]:
    words = _WORD.findall(_WITH_VALUE.sub("", content.lower()))
    return {directive for word in words for directive in _MEANINGS.get(word, ())}


def header_directives(header: str, names: frozenset[str]) -> set[str]:
    """Read one header a line. `agent:` addresses what follows it on the line to that agent alone."""
    directives: set[str] = set()
    for line in _WITH_VALUE.sub("", header.lower()).splitlines():
        is_for_us = True
        for part in line.split(","):
            if prefix := _AGENT_PREFIX.match(part):
                is_for_us = prefix[1].partition("/")[0] in names
            if is_for_us:
                directives |= meta_directives(part)
    return directives
