"""What is crawled and what is left alone, in each runtime."""

import pytest

from tests.support.runtimes import FAST, LOOPBACK, requested
from tests.support.site import html, redirect


@pytest.mark.parametrize(
    ("scope", "reached"),
    [("prefix", 3), ("host", 4), ("domain", 5), ("any", 6)],
)
def test_scopes(runtime, serve, scope, reached):
    shop, other = serve(7), serve(8)
    urls = [
        f"http://shop-7.test:{shop.port}/docs/index.html",
        f"http://shop-7.test:{shop.port}/docs/deep/a",
        f"http://www.shop-7.test:{shop.port}/docs/twin",
        f"http://shop-7.test:{shop.port}/docs-old/",
        f"http://blog.shop-7.test:{shop.port}/post",
        f"http://other-8.test:{other.port}/",
    ]
    shop.fallback = other.fallback = lambda request: html(request.path, request.headers["host"])
    shop.pages["/docs/index.html"] = html("Docs", "start", dict.fromkeys(urls[1:], "see"))

    runtime.crawl(urls[0], options=(*FAST, *LOOPBACK, "--scope", scope))

    assert set(runtime.rows()) == set(runtime.documents()) == set(urls[:reached])
    assert requested([shop, other]).total() == reached
    # The keys of its subdomains lie next to the host's own.
    on_the_host = runtime.json("readdb", "--dump", "--host", "shop-7.test")
    assert {row["url"] for row in on_the_host} == {url for url in urls[:reached] if "//shop-7" in url}
    (outside,) = runtime.json("readlinkdb", "--url", urls[-1])
    assert outside == {"url": urls[-1], "inlinks": [{"from": urls[0], "anchor": "see"}]}


def test_a_seed_s_redirect_and_a_later_seed_widen_the_scope(runtime, serve):
    old, new, later = serve(2), serve(3), serve(4)
    old.pages["/"] = redirect(new.url("/"))
    new.pages["/"] = html("New", "home", {"/a": "a", later.url("/linked"): "linked"})
    new.pages["/a"] = html("A", "a")
    later.pages |= {"/": html("Later", "home"), "/linked": html("Linked", "linked")}

    runtime.crawl(old.url("/"), options=(*FAST, *LOOPBACK))
    assert set(runtime.documents()) == {new.url("/"), new.url("/a")}
    assert runtime.rows()[new.url("/")]["distance"] == 0
    assert not later.log

    runtime.crawl(later.url("/"))
    assert set(runtime.documents()) == {new.url("/"), new.url("/a"), later.url("/"), later.url("/linked")}
    assert set(requested([old, new, later]).values()) == {1}


def test_depth_is_the_shortest_path_even_when_that_is_found_last(runtime, serve):
    site = serve()
    site.pages |= {f"/{n}": html(f"Page {n}", "", {f"/{n + 1}": "next"}) for n in range(9)}
    site.pages["/0"] = html("Start", "", {"/1": "next", "/slow": "slow"})
    site.pages["/slow"] = html("Slow", "", {"/3": "short cut"})
    site.pages["/slow"].stall = 2.0

    runtime.crawl(site.url("/0"), options=(*FAST, "--depth", "3"))

    distances = {"/0": 0, "/1": 1, "/slow": 1, "/2": 2, "/3": 2, "/4": 3}
    assert {url: row["distance"] for url, row in runtime.rows().items()} == {
        site.url(path): distance for path, distance in distances.items()
    }
    assert set(requested([site])) == set(map(site.url, distances))


def test_the_page_limit_holds_across_hosts_and_can_be_raised(runtime, serve_web):
    web, sites = serve_web(120)

    runtime.crawl(*web.seeds, options=(*FAST, "--max-pages", "30"))
    assert requested(sites).total() == len(runtime.documents()) == 30

    runtime.reconfigure("--max-pages", "50")
    assert requested(sites).total() == len(requested(sites)) == len(runtime.documents()) == 50


def test_a_new_exclusion_removes_documents_and_lifting_it_needs_no_fetch(runtime, serve):
    site = serve()
    site.pages["/"] = html("Home", "", {"/staff/list": "staff", "/about": "about"})
    site.pages |= {"/staff/list": html("Staff", "rota"), "/about": html("About", "history")}
    runtime.crawl(site.url("/"))
    assert runtime.hits("rota") == [site.url("/staff/list")]

    runtime.reconfigure("--exclude", "/staff/")
    assert set(runtime.rows()) == set(runtime.documents()) == {site.url("/"), site.url("/about")}
    assert runtime.hits("rota") == []

    runtime.reconfigure("--set", "crawl.exclude=[]")
    assert runtime.hits("rota") == [site.url("/staff/list")]
    assert set(requested([site]).values()) == {1}


def test_a_private_address_is_refused_until_it_is_allowed(runtime, serve):
    public, private = serve(2), serve(9)
    links = {
        private.url("/a"): "by address",
        f"http://inside-9.test:{private.port}/b": "by name",
        "/hop": "hop",
    }
    public.pages |= {"/": html("Home", "", links), "/hop": redirect(private.url("/c"))}
    private.fallback = lambda request: html("Inside", request.path)

    runtime.crawl(public.url("/"), options=(*FAST, "--scope", "any", "--allow-network", "127.0.0.2/32"))

    refused = [row for row in runtime.rows().values() if row["status"] == "denied"]
    assert [row["reason"] for row in refused] == ["private_address"] * 3
    assert not private.log

    runtime.reconfigure(*LOOPBACK)
    assert len(runtime.documents()) == 4
