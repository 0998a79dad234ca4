"""The steering commands, on a crawl that is running."""

import threading
from itertools import pairwise

from tests.support.runtimes import FAST, until
from tests.support.site import html


def small_site(serve, number):
    pages = {f"/{n}": html(f"Page {n}", f"host{number} page{n}") for n in range(4)}
    return serve(number, {"/": html("Home", f"host{number}", dict.fromkeys(pages, "page")), **pages})


def urls(*sites):
    return {site.url(path) for site in sites for path in site.pages}


def test_a_running_crawl_is_steered_and_remembers_it(runtime, serve):
    first, second = small_site(serve, 2), small_site(serve, 3)
    first.pages["/"].stall = gate = threading.Event()
    runtime.start(first.url("/"), second.url("/"), options=FAST)
    until(lambda: "/" in first.paths())

    def verdict(url):
        return runtime.json("explain", url)[0]["verdict"]

    runtime.run("pause", first.host)
    runtime.run("delay", first.host, "0.3")
    runtime.run("block", second.url("/1"))
    until(lambda: verdict(second.url("/1")) == "blocked")
    gate.set()
    until(lambda: verdict(first.url("/2")) == "paused")
    assert first.paths() == ["/robots.txt", "/"]
    assert "use `resume 127.0.0.2`" in runtime.run("resume", first.url("/2"), code=2).stderr

    runtime.run("resume", "--all")
    runtime.finish()
    assert set(runtime.documents()) == urls(first, second) - {second.url("/1")}
    assert min(later.start - earlier.end for earlier, later in pairwise(first.log[2:])) > 0.29

    assert "--yes" in runtime.run("purge", first.host, code=2).stderr
    runtime.run("purge", first.host, "--yes")
    runtime.kill_and_restart()
    runtime.finish()
    assert [(each["kind"], each["subject"]) for each in runtime.json("overrides")] == [
        ("block", second.url("/1")),
        ("purge", first.host),
        ("delay", first.host),
    ]
    assert set(runtime.documents()) == urls(second) - {second.url("/1")}
    assert runtime.json("readseg", first.url("/2"))[0]["text"] is None
    assert not runtime.hits("host2")

    runtime.run("unblock", first.host, second.host)
    runtime.run("delay", first.host, "default")
    runtime.run("withdraw", second.url("/"))
    runtime.settle()
    assert set(runtime.documents()) == urls(first)
    assert not runtime.json("overrides")


def test_a_crawl_that_starts_paused_ends_and_says_so(embedded, serve):
    site = small_site(serve, 2)
    embedded.run("inject", site.url("/"))
    embedded.run("pause", "--all")

    assert "Paused: the whole crawl" in embedded.crawl(site.url("/")).output
    assert not site.log


def test_a_ban_names_the_copy_that_takes_the_pages_place(embedded, serve):
    page = html("Leak", "leak")
    site = serve(2, {"/": html("Home", "", {"/a": "", "/a?print": ""}), "/a": page, "/a?print": page})

    assert (
        f"{site.url('/a?print')} is a copy"
        in embedded.crawl(site.url("/")).run("purge", site.url("/a")).stderr
    )
