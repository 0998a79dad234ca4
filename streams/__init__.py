"""Streamcrawl: Nutch's crawl as one continuous stream. `docs/python.md` describes the names of `api`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streams.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        # Every command and parser process imports this package, and most need no API. Its names are classes.
        if name == "__all__" or name[:1].isupper():
            from streams import api

            if name in ("__all__", *api.__all__):
                return getattr(api, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
