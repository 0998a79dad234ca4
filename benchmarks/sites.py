"""Sites on plain HTTP: Debian's manuals, an endless tree, and hosts of one page."""

import re
from contextlib import AbstractContextManager
from itertools import cycle
from pathlib import Path

from benchmarks.nginx import Site, free_port, loopback_hosts, serve, server
from streams.errors import CrawlError

_MANUALS = {
    "postgresql-doc-15": Path("/usr/share/doc/postgresql-doc-15/html"),
    "python3.11-doc": Path("/usr/share/doc/python3.11/html"),
    "python-django-doc": Path("/usr/share/doc/python-django-doc/html"),
}
_STARTS = ("index.html", "search.html")
_END_OF_TITLE_OR_BODY = re.compile(rb"(?=</title>|</body>)")
# A few of a manual's files have no link to them.
_LINKED_SHARE = 0.98

_TREE_HOSTS = 100
TREE_BRANCHES = 10
TREE_WORD = "estuary"
_TREE_TEXT = f"Each branch of this {TREE_WORD} divides again, and none of them ever reaches the sea. " * 12


def _copy_manual(source: Path, target: Path, host: str) -> int:
    """Each page gets the host into its title and text, so no two hosts have one in common."""
    pages = 0
    for path in source.rglob("*"):
        if path.is_file():
            copy = target / path.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if path.suffix == ".html":
                copy.write_bytes(_END_OF_TITLE_OR_BODY.sub(f" on {host}".encode(), path.read_bytes()))
                pages += 1
            else:
                copy.symlink_to(path)
    return pages


def serve_docs(folder: Path, pages: int) -> AbstractContextManager[Site]:
    """The manuals in turn, one on each host, until there are that many pages."""
    if missing := [name for name, root in _MANUALS.items() if not (root / "index.html").is_file()]:
        raise CrawlError(f"Debian packages are missing: apt install {' '.join(missing)}")
    port, hosts, copied = free_port(), [], 0
    for host, root in zip(loopback_hosts(pages), cycle(_MANUALS.values()), strict=False):
        hosts.append(host)
        copied += _copy_manual(root, folder / host, host)
        if copied * _LINKED_SHARE >= pages:
            break
    # Only a <link> leads to one manual's search page, and the peers follow none.
    seeds = [
        f"http://{host}:{port}/{name}"
        for host in hosts
        for name in _STARTS
        if (folder / host / name).exists()
    ]
    return serve(folder, [server(hosts, str(port), f"root {folder}/$server_addr;")], seeds)


def _serve_template(folder: Path, hosts: list[str], html: str) -> AbstractContextManager[Site]:
    port = free_port()
    page = f"location ~ ^/page-(?<n>[0-9]+)$ {{ default_type text/html; return 200 '{html}'; }}"
    block = server(hosts, str(port), f"{page} location / {{ return 404; }}")
    return serve(folder, [block], [f"http://{host}:{port}/page-1" for host in hosts])


def serve_tree(folder: Path) -> AbstractContextManager[Site]:
    """Each page has 1.5 KB, and links to its host's root and to ten pages that no other links to."""
    links = "".join(f'<li><a href="/page-${{n}}{n}">Branch {n}</a>' for n in range(TREE_BRANCHES))
    html = f'<title>Page $n of $server_addr</title><a href="/page-1">Root</a><p>{_TREE_TEXT}<ul>{links}</ul>'
    return _serve_template(folder, loopback_hosts(_TREE_HOSTS), html)


def serve_leaves(folder: Path, hosts: int) -> AbstractContextManager[Site]:
    return _serve_template(folder, loopback_hosts(hosts), f"<title>$server_addr</title><p>{_TREE_TEXT}")
