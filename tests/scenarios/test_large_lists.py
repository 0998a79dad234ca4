"""Sitemaps of the largest size that the protocol allows."""

import os

from tests.support.runtimes import FAST, requested, until
from tests.support.site import Response, html, plain


def sitemap(root, entry, urls):
    body = "".join(f"<{entry}><loc>{url}</loc></{entry}>" for url in urls)
    return Response(
        headers={"Content-Type": "application/xml"}, body=f"\n\n<?xml version='1.0'?><{root}>{body}</{root}>"
    )


def test_a_crawl_killed_partway_through_a_sitemap_finishes_the_rest(runtime, serve):
    site = serve(pages={"/": html("Home", "no links"), "/robots.txt": plain("Sitemap: /map.php")})
    urls = [site.url(f"/{number}") for number in range(5000)]
    site.pages["/map.php"] = sitemap("urlset", "url", urls)
    site.fallback = lambda request: html("Page", request.path)
    runtime.start(site.url("/"))
    until(lambda: len(site.log) > 1000)

    runtime.kill_and_restart()
    assert len(site.log) < 5000
    runtime.finish()

    assert set(runtime.documents()) == {site.url("/"), *urls}
    assert requested([site]).total() < 5000 + 1500


def test_an_index_of_25_full_sitemaps_takes_little_more_memory_than_one_of_5(embedded, serve):
    site = serve()
    site.pages["/robots.txt"] = Response(404)
    site.fallback = lambda request: sitemap(
        "urlset", "url", (site.url(f"{request.path}/article-{number}") for number in range(50_000))
    )
    peaks = []
    for first, last in ((0, 5), (5, 30)):
        index = f"/index-{first}.xml"
        site.pages[index] = sitemap(
            "sitemapindex", "sitemap", (site.url(f"/{n}") for n in range(first, last))
        )
        limit = last + len(peaks) + 1
        embedded.start(site.url(index), options=(*FAST, "--max-pages", limit, "--no-index"))
        peaks.append(os.wait4(embedded.process.pid, 0)[2].ru_maxrss)
        embedded.finish()

    assert embedded.json("status")[0]["total"] == 30 * 50_001 + 2
    assert peaks[1] < 2.5 * peaks[0]


def test_large_pages_do_not_pile_up_in_front_of_the_parser(embedded, serve):
    site, filler = serve(), "<p>word <b>word</b></p>" * 100_000 + f"<!--{'-' * 4_000_000}-->"
    site.pages["/robots.txt"] = Response(404)
    site.pages["/"] = html(
        "Home", "", {f"/{name}{n}": "" for name, count in (("a", 600), ("z", 150)) for n in range(count)}
    )
    large = Response(headers={"Content-Type": "text/html"}, body=filler.encode(), etag=False)
    site.fallback = lambda request: large if request.path.startswith("/z") else html("Small", request.path)

    embedded.start(site.url("/"), options=(*FAST, "--no-index"))
    peak_bytes = os.wait4(embedded.process.pid, 0)[2].ru_maxrss * 1024

    assert len(embedded.finish().rows()) == requested([site]).total() == 751
    assert peak_bytes < 150 * len(filler) * 0.7
