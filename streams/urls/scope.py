"""Which URLs belong to a crawl: its scope, drawn around the seeds."""

from collections import Counter
from functools import cache, lru_cache
from typing import Any

from streams.records.control import ScopeRoot
from streams.urls.keys import host_of, host_prefix, origin_of, reverse_host


@cache
def _public_suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()


def _is_address(host: str) -> bool:
    return host.startswith("[") or host.rpartition(".")[2].isdigit()


@lru_cache(maxsize=1 << 16)
def domain_of(host: str) -> str:
    return host if _is_address(host) else _public_suffixes().privatesuffix(host) or host


def site_of(host: str) -> str:
    """The name that a host shares with its `www.` twin."""
    return host.removeprefix("www.")


def _path_of(url: str) -> str:
    return url[len(origin_of(url)) :].partition("?")[0]


def root_of(url: str) -> ScopeRoot:
    """A seed's folder. A last segment without a dot is taken for a folder, the narrower reading."""
    folder, _, last = _path_of(url).rpartition("/")
    return ScopeRoot(site_of(host_of(url)), f"{folder}/" if "." in last or not last else f"{folder}/{last}/")


class Scope:
    """The roots of all seeds. They do not depend on the kind of scope, so that can be changed."""

    def __init__(self) -> None:
        self.sites: Counter[str] = Counter()
        """How many roots each has."""
        self._folders: set[str] = set()
        self._domains: set[str] = set()
        self._sites_without_domain: list[str] = []

    def add(self, root: ScopeRoot) -> None:
        if root.host not in self.sites:
            self._sites_without_domain.append(root.host)
        if (folder := root.host + root.path) not in self._folders:
            self._folders.add(folder)
            self.sites[root.host] += 1

    def remove(self, root: ScopeRoot) -> None:
        if (folder := root.host + root.path) not in self._folders:
            return
        self._folders.remove(folder)
        self.sites[root.host] -= 1
        if not self.sites[root.host]:
            del self.sites[root.host]
            self._domains, self._sites_without_domain = set(), list(self.sites)

    def paths_on(self, site: str) -> set[str]:
        return {folder.removeprefix(site) for folder in self._folders if folder.startswith(f"{site}/")}

    def has(self, root: ScopeRoot) -> bool:
        return self._under_a_root(root.host, root.path)

    def _under_a_root(self, site: str, path: str) -> bool:
        end = path.find("/")
        while end >= 0:
            if site + path[: end + 1] in self._folders:
                return True
            end = path.find("/", end + 1)
        return False

    def contains(self, url: str, kind: str) -> bool:
        if kind == "any":
            return True
        host = host_of(url)
        if kind == "domain":
            # Only this kind pays for loading the list of public suffixes.
            while self._sites_without_domain:
                self._domains.add(domain_of(self._sites_without_domain.pop()))
            return domain_of(host) in self._domains or site_of(host) in self.sites
        site = site_of(host)
        return site in self.sites and (kind == "host" or self._under_a_root(site, _path_of(url) + "/"))


def key_ranges(site: str, kind: str) -> list[bytes]:
    """Prefixes of all the keys that a new root on this site can bring into scope."""
    if kind == "any":
        return []
    if kind == "domain":
        domain = domain_of(site)
        return [host_prefix(domain), reverse_host(domain).encode() + b"."]
    return [host_prefix(site), host_prefix(f"www.{site}")]
