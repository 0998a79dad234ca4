"""The steering commands, on a crawl that is running."""

import threading
from itertools import pairwise

from tests.support.runtimes import FAST, Embedded, until
from tests.support.site import Response, html, redirect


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


def test_a_ban_names_what_it_misses(embedded, serve):
    page = html("Leak", "leak")
    pages = {"/a": page, "/a?print": page, "/old": redirect("/a")}
    site = serve(2, {"/": html("Home", "", dict.fromkeys(pages, "")), **pages})
    embedded.crawl(site.url("/"))

    for command, subject, note in (
        ("block", site.url("/a/"), f"never fetched {site.url('/a/')}; it knows {site.url('/a')}"),
        ("block", site.url("/old"), f"redirects to {site.url('/a')}, which stays"),
        ("block", site.url("/a"), f"{site.url('/a?print')} is a copy"),
        ("purge", site.url("/a"), f"{site.url('/a?print')} is a copy"),
        ("block", "127.0.0.9", "no URL of 127.0.0.9"),
    ):
        assert note in embedded.run(command, subject).stderr


def test_a_backup_keeps_every_override_and_a_merge_leaves_banned_pages_out(embedded, serve, tmp_path):
    site = small_site(serve, 2)
    embedded.crawl(site.url("/"))
    for command, path in (("block", "/1"), ("purge", "/2"), ("pause", "/3")):
        embedded.run(command, site.url(path))
    embedded.run("delay", site.host, "0.01")
    embedded.run("backup", tmp_path / "backup")
    copy, merged = Embedded(tmp_path / "copy"), Embedded(tmp_path / "merged")

    copy.run("restore", tmp_path / "backup")
    merged.run("merge", embedded.folder)

    copy.settle()
    assert copy.json("overrides") == embedded.json("overrides")
    assert set(copy.documents()) == set(merged.documents()) == urls(site) - {site.url("/1"), site.url("/2")}
    copy.run("unblock", site.url("/1"))
    assert site.url("/1") in copy.documents()


def test_a_long_delay_can_be_taken_back_but_a_servers_wait_stays(embedded, serve):
    slowed, busy = small_site(serve, 2), small_site(serve, 3)
    busy.pages["/0"] = Response(429, {"Retry-After": "3000"})
    embedded.run("inject", slowed.url("/"))
    embedded.run("delay", slowed.host, "3600")
    embedded.start(slowed.url("/"), busy.url("/"), options=("--delay", "0.01"))
    until(lambda: "left alone until" in embedded.run("explain", slowed.url("/")).stdout)

    embedded.run("delay", slowed.host, "default")
    embedded.run("delay", busy.host, "0")

    assert set(embedded.finish().documents()) == urls(slowed) | {busy.url("/")}
    assert "left alone until" in embedded.run("explain", busy.url("/1")).stdout
    assert "backing_off" in [problem["kind"] for problem in embedded.json("status")[0]["problems"]]
