"""Two of Debian's manuals, crawled by both runtimes and by wget."""

import mimetypes
import shutil
import subprocess
from collections import Counter
from pathlib import Path
from urllib.parse import unquote

import pytest

from tests.support.needs import give_up
from tests.support.services import solr_get
from tests.support.site import Response

MANUALS = {
    "postgresql-doc-15": Path("/usr/share/doc/postgresql-doc-15/html"),
    "python3.11-doc": Path("/usr/share/doc/python3.11/html"),
}
UNTHROTTLED = ("--delay", "0", "--connections-per-host", "16")
WGET_SAW_AN_ERROR_STATUS = 8


def file_server(root):
    def respond(request):
        file = root / unquote(request.path.partition("?")[0]).lstrip("/")
        if not file.is_file():
            return Response(404)
        media_type = mimetypes.guess_type(file)[0] or "application/octet-stream"
        return Response(headers={"Content-Type": media_type}, body=file.read_bytes())

    return respond


@pytest.fixture
def manuals(serve):
    missing = [package for package, root in MANUALS.items() if not (root / "index.html").is_file()]
    missing += [] if shutil.which("wget") else ["wget"]
    if missing:
        give_up(f"needs Debian's packages: apt install {' '.join(missing)}")
    sites = [serve(2), serve(3)]
    for site, root in zip(sites, MANUALS.values(), strict=True):
        site.fallback = file_server(root)
    return sites


def take_page_requests(sites):
    """How often each HTML page was requested since the last call."""
    pages = Counter(
        site.url(request.path)
        for site in sites
        for request in site.log
        if request.status in (200, 304) and request.path.partition("?")[0].endswith(".html")
    )
    for site in sites:
        site.log.clear()
    return pages


def crawl_with_wget(seeds, folder):
    # Without --span-hosts, wget stays on each seed's host.
    options = ["--no-config", "--no-proxy", "--no-hsts", "--quiet", "--recursive", "--level=inf"]
    wget = subprocess.run(["wget", *options, "--delete-after", *seeds], cwd=folder, timeout=240)
    assert wget.returncode in (0, WGET_SAW_AN_ERROR_STATUS)


def outcomes(crawl):
    return {url: (row["status"], row["signature"]) for url, row in crawl.rows().items()}


def inlinks(crawl):
    return {
        row["url"]: sorted((link["from"], link["anchor"]) for link in row["inlinks"])
        for row in crawl.json("readlinkdb", "--dump")
    }


def digests(crawl):
    return {url: document["digest"] for url, document in crawl.documents().items()}


def test_both_runtimes_fetch_what_wget_reaches_and_agree(manuals, embedded, cluster, tmp_path):
    seeds = [site.url("/index.html") for site in manuals]
    crawl_with_wget(seeds, tmp_path)
    once_each = Counter(take_page_requests(manuals).keys())
    assert len(once_each) > 1500

    for runtime in (embedded, cluster):
        runtime.crawl(*seeds, options=UNTHROTTLED)
        assert take_page_requests(manuals) == once_each

    assert outcomes(embedded) == outcomes(cluster)
    links, documents = inlinks(embedded), digests(embedded)
    assert links == inlinks(cluster)
    assert documents == digests(cluster)
    assert set(once_each) <= set(documents)
    vacuum = manuals[0].url("/sql-vacuum.html")
    assert (manuals[0].url("/sql-commands.html"), "VACUUM") in links[vacuum]

    solr_hits = [hit["url"] for hit in solr_get(f"{cluster.solr}/select", q="vacuum")["response"]["docs"]]
    for hits in (solr_hits, embedded.hits("vacuum")):
        assert hits[0] == vacuum
        assert ["vacuum" in url for url in hits[:3]] == [True] * 3, hits
