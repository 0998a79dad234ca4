"""Checks the fetch settings, and derives from them how the crawler names itself."""

import re
from functools import lru_cache

from streams.config import FetchConfig
from streams.errors import UsageError
from streams.fetch.addresses import parse_network

PRODUCT_TOKEN = re.compile(r"[A-Za-z_-]+")  # RFC 9309, section 2.2.1.
# The contact stands in a header comment, which parentheses and backslashes would break.
_CONTACT = re.compile(r"[ -'*-\[\]-~]*")


def check_fetch_config(config: FetchConfig) -> None:
    """Raise UsageError, naming the setting, for a value that the fetcher cannot work with."""
    _check_product_token("fetch.agent", config.agent)
    for alias in config.agent_aliases:
        _check_product_token("fetch.agent_aliases", alias)
    if not _CONTACT.fullmatch(config.contact):
        raise UsageError(
            f"fetch.contact: {config.contact!r} cannot go into the User-Agent header; "
            "give a URL or an email address in ASCII, without parentheses or backslashes"
        )
    for network in config.allow_networks:
        try:
            parse_network(network)
        except ValueError:
            raise UsageError(
                f"fetch.allow_networks: {network!r} is not an address or a network such as 10.0.0.0/8"
            ) from None


def _check_product_token(setting: str, name: str) -> None:
    if not PRODUCT_TOKEN.fullmatch(name):
        raise UsageError(
            f"{setting}: {name!r} is not a name that robots.txt can address; use letters, '-' and '_' only"
        )


def user_agent(config: FetchConfig) -> str:
    # Imported here because it is slow, and commands that only check settings do not need it.
    from importlib.metadata import version

    product = f"{config.agent}/{version('streamcrawl')}"
    return f"{product} (+{config.contact})" if config.contact else product


@lru_cache(maxsize=8)
def robot_names(agent: str, aliases: tuple[str, ...]) -> frozenset[str]:
    """The names that select a group of robots.txt."""
    return frozenset(name.lower() for name in (agent, *aliases))
