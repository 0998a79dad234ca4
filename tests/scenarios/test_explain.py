"""`explain`, `check` and `broken-links`, on a site that misses the index in every way."""

import csv
import json

import pytest

from tests.support.runtimes import FAST, streamcrawl, until
from tests.support.site import Response, html, plain, redirect

HOSTILE = "=cmd|\x1b[2J<b>"
LIMITS = ("--depth", "2", "--exclude", "/private/", "--set", "fetch.max_bytes=20000")


@pytest.fixture
def site(serve):
    missing = {"/gone": HOSTILE, "/moved-away": "old"}
    paths = "/page /page/copy /private/a /secret/a /hidden /old /large /forbidden /image /one /a/a/a/a/a"
    links = {**dict.fromkeys(paths.split(), "link"), **missing, "http://elsewhere.example/": "out"}
    pages = {
        "/robots.txt": plain("# Ours\r\n\r\nUser-agent: *\r\nDisallow: /sec\r\nDisallow: /secret/*a$\r\n"),
        "/": html("Home", "home", links),
        "/page": html("Page", "tide tables", {"/": "home"}),
        "/page/copy": html("Page", "tide tables", {"/": "home"}),
        "/hidden": html("Hidden", "hidden", head='<meta name="robots" content="noindex">'),
        "/old": redirect("/page"),
        "/moved-away": redirect("/gone"),
        "/large": html("Large", "word " * 10_000),
        "/forbidden": Response(403),
        "/image": Response(headers={"Content-Type": "image/png"}, body=b"\x89PNG\r\n\x1a\n"),
        "/one": html("One", "one", {"/two": "two"}),
        "/two": html("Two", "two", {"/three": "three"}),
    }
    return serve(2, pages)


def test_explain_names_each_way_to_miss_the_index(runtime, site, serve):
    runtime.crawl(site.url("/"), options=(*FAST, *LIMITS))

    def explain(url):
        return runtime.json("explain", url)[0]

    for url, verdict, words in (
        ("http://elsewhere.example/", "scope", "elsewhere.example"),
        (site.url("/private/a"), "rule", "--exclude /private/"),
        (site.url("/private/never-linked"), "rule", "--exclude /private/"),
        (site.url("/three"), "depth", "is 3, beyond --depth 2"),
        (site.url("/secret/a"), "robots", "line 5, Disallow: /secret/*a$"),
        (site.url("/hidden"), "noindex", "noindex"),
        (site.url("/page/copy"), "duplicate", site.url("/page")),
        (site.url("/old"), "redirect", site.url("/page")),
        (site.url("/gone"), "error", "HTTP 404"),
        (site.url("/large"), "too_large", "20000"),
        (site.url("/image"), "unsupported_type", "image/png"),
        (site.url("/a/a/a/a/a"), "trap", "max_segment_repeats"),
        (site.url("/page/"), "never_seen", "never seen"),
    ):
        found = explain(url)
        assert (found["verdict"], found["indexed"]) == (verdict, False), found
        assert words in found["summary"]
    assert found["similar"] == [site.url("/page")]

    page = explain(site.url("/page?utm_source=mail#top"))
    assert (page["url"], page["verdict"], page["indexed"]) == (site.url("/page"), "indexed", True)
    assert page["inlinks"] == [{"url": site.url("/"), "anchor": "link"}]
    assert page["aliases"] == [site.url("/old"), site.url("/page/copy")]
    assert page["row"]["next_fetch_time"] in page["notes"][-1]
    shown = runtime.run("explain", site.url("/gone")).stdout
    assert "=cmd|" in shown
    assert "\x1b" not in shown

    (broken,) = runtime.json("broken-links")
    assert (broken["url"], broken["http_status"]) == (site.url("/gone"), 404)
    assert [(each["url"], each["via"]) for each in broken["referrers"]] == [
        (site.url("/"), None),
        (site.url("/"), site.url("/moved-away")),
    ]
    first, _ = csv.DictReader(runtime.run("broken-links", "--format", "csv").stdout.splitlines())
    assert first["anchor"].startswith("'=cmd|")
    assert not runtime.json("broken-links", "--host", "elsewhere.example")

    (foreseen,) = runtime.json("preview", "--exclude", "/one")
    assert (foreseen["documents"], foreseen["examples"], foreseen["cut_off"]) == (4, [site.url("/one")], 1)

    slow = serve(3, {"/": html("Slow", "slow", {"/later": "later"})})
    runtime.run("delay", slow.host, "3600")
    runtime.start(slow.url("/"), options=())
    until(lambda: slow.paths() == ["/robots.txt"])
    assert explain(slow.url("/"))["verdict"] == "not_yet_due"


def test_explain_names_the_line_of_a_filter_file_and_the_page_limit(embedded, site, tmp_path):
    (rules := tmp_path / "regex-urlfilter.txt").write_text(f"# Ours\n-/hidden$\n+^{site.url('/')}\n")
    embedded.crawl(site.url("/"), options=(*FAST, "--max-pages", "1", "--set", f"rules.regex_filter={rules}"))

    for url, words in (
        (site.url("/hidden"), f"{rules}, line 2: -/hidden$"),
        ("http://elsewhere.example/", f"no line of {rules} accepts it"),
        (site.url("/page"), "--max-pages 1"),
    ):
        assert words in embedded.json("explain", url)[0]["summary"]


def check(url, *options, code, cwd):
    return json.loads(streamcrawl("check", url, "--json", *FAST, *options, code=code, cwd=cwd).stdout)


def test_check_follows_a_redirect_to_the_document_and_stores_nothing(site, tmp_path):
    found = check(site.url("/old"), "--warc", "archive", code=0, cwd=tmp_path)

    assert (found["document"]["url"], found["document"]["title"]) == (site.url("/page"), "Page")
    assert found["outlinks"] == [{"url": site.url("/"), "anchor": "home"}]
    assert site.paths() == ["/robots.txt", "/old", "/page"]
    assert not list(tmp_path.iterdir())


def test_check_says_at_which_step_a_url_stops(site, tmp_path):
    site.pages |= {"/busy": Response(503), "/ping": redirect("/pong"), "/pong": redirect("/ping")}
    for path, verdict, last_step in (
        ("/private/a", "rule", "rules"),
        ("/secret/a", "robots", "robots.txt"),
        ("/busy", "error", "fetch"),
        ("/ping", "redirect", "fetch"),
        ("/hidden", "noindex", "parse"),
    ):
        found = check(site.url(path), *LIMITS, code=1, cwd=tmp_path)
        assert (found["verdict"], found["steps"][-1]["step"], found["document"]) == (verdict, last_step, None)
    assert site.paths().count("/busy") == 1


def test_check_uses_the_crawls_settings_and_blocks_and_leaves_it_as_it_is(embedded, site, tmp_path):
    embedded.crawl(site.url("/"), options=(*FAST, *LIMITS)).run("block", site.url("/one"))
    before = embedded.dumps()
    site.log.clear()

    for path, verdict, code in (("/large", "too_large", 1), ("/one", "blocked", 1), ("/page", "indexed", 0)):
        assert check(site.url(path), *embedded.where, code=code, cwd=tmp_path)["verdict"] == verdict

    assert "/one" not in site.paths()
    assert embedded.dumps() == before
