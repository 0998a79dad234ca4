"""Resolves hrefs, and remembers the answers for other pages of the same directory."""

import re
from collections.abc import Callable

from streams.parse.markup import without_gaps
from streams.urls.keys import origin_of
from streams.urls.normalise import BadUrl, normalise, resolve

_CACHE_BYTES = 16 << 20
_BYTES_PER_ENTRY = 200

_starts_plainly = re.compile(r"(?P<root>/[\w-])|(?P<absolute>https?://)|[\w-][\w.-]*+(?:/|\Z)").match


class HrefCache:
    """The targets of hrefs by base directory. It starts afresh when it is full."""

    def __init__(self) -> None:
        self._by_directory: dict[str, dict[str, str]] = {}
        self._bytes = 0

    def targets_in(self, directory: str) -> dict[str, str]:
        if self._bytes > _CACHE_BYTES:
            self._by_directory.clear()
            self._bytes = 0
        if directory not in self._by_directory:
            self._by_directory[directory] = {}
            self._bytes += len(directory) + _BYTES_PER_ENTRY
        return self._by_directory[directory]

    def remember(self, targets: dict[str, str], href: str, target: str) -> None:
        self._bytes += len(href) + len(target) + _BYTES_PER_ENTRY
        if self._bytes <= _CACHE_BYTES:
            targets[href] = target


class Resolver:
    """Resolves and rewrites the hrefs of one page. A link that cannot be crawled has the target ""."""

    def __init__(self, base: str, cache: HrefCache, rewrite: Callable[[str], str]) -> None:
        self._rewrite = rewrite
        self._base = base
        self._directory = base.partition("?")[0].rpartition("/")[0] + "/"
        self._cache = cache
        self.known = cache.targets_in(self._directory)

    def target_of(self, href: str) -> str:
        try:
            target = self._resolve_in_directory(without_gaps(href))
            # Only an href with no path, such as "?page=2", depends on more of the base than its directory.
            if target.partition("?")[0] == self._directory:
                return self._rewrite(resolve(self._base, without_gaps(href)))
            target = self._rewrite(target)
        except BadUrl:
            target = ""
        self._cache.remember(self.known, href, target)
        return target

    def _resolve_in_directory(self, href: str) -> str:
        # Joined by hand, most links are clean already and never reach the URL parser.
        start = _starts_plainly(href)
        if start is None:
            return resolve(self._directory, href)
        if start.lastgroup == "absolute":
            return normalise(href)
        return normalise((origin_of(self._directory) if start.lastgroup else self._directory) + href)
