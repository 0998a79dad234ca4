"""The embedded crawl as a user drives it."""

import json
import shutil
import signal
import threading
from itertools import pairwise

from tests.support.runtimes import FAST, LOOPBACK, requested, streamcrawl, until
from tests.support.services import solr_documents
from tests.support.site import html, plain


def small_site(serve, number=2, size=3):
    site = serve(number)
    site.pages["/"] = html("Home", site.host, {f"/{n}": f"page {n}" for n in range(size)})
    site.pages |= {f"/{n}": html(f"Page {n}", f"{site.host} word{n}") for n in range(size)}
    return site


def shortest_gap(site):
    return min(later.start - earlier.end for earlier, later in pairwise(site.log))


def test_the_demo_crawls_searches_and_cleans_up(tmp_path):
    output = streamcrawl("demo", cwd=tmp_path).stdout
    assert "6 fetched, 1 gone, 1 redir_perm, 1 denied, 1 duplicate" in output
    assert output.partition("Searching")[2].split("\n")[2] == "Tides"
    assert list(tmp_path.iterdir()) == []


def test_a_folder_remembers_its_seeds_and_settings(embedded, serve):
    site = small_site(serve)
    site.pages["/robots.txt"] = plain("User-agent: finder\nDisallow: /2")
    embedded.crawl(site.url("/"), options=(*FAST, "--agent", "finder", "--max-pages", "2"))
    assert "Limit: --max-pages is 2" in embedded.output

    again = embedded.run("crawl", "--max-pages", "none")

    assert f"crawling in {embedded.folder}" in again.stderr
    assert 'fetch.agent="finder"' in again.stderr
    assert "Refused: 127.0.0.2, 1 URL: robots.txt" in again.stdout
    assert "Next fetch due: 20" in again.stdout
    assert requested([site]) == dict.fromkeys(map(site.url, ("/", "/0", "/1")), 1)
    assert {request.headers["user-agent"].partition("/")[0] for request in site.log} == {"finder"}
    assert embedded.json("crawl")[0]["fetches"] == 0


def test_the_default_delay_is_a_second_and_a_remembered_shorter_one_stays_with_its_hosts(embedded, serve):
    first, second = small_site(serve, 2, size=200), small_site(serve, 3, size=2)
    embedded.crawl(first.url("/"))

    embedded.run("crawl", second.url("/"), "--refetch")

    assert len(second.log) == 4 and shortest_gap(second) >= 1
    assert len(first.log) == 404 and min(each.start for each in first.log[202:]) < second.log[-1].start
    assert 'fetch.fast_hosts=["127.0.0.2"]' in embedded.run("crawl").stderr
    assert "fast_hosts" not in embedded.run("crawl", "--delay", "0").stderr


def test_only_seeds_given_to_crawl_itself_may_be_private(embedded, serve):
    site = small_site(serve)
    assert embedded.run("inject", "--seeds", "-", input=site.url("/")).stdout == "Injected 1 seed\n"
    assert embedded.rows()[site.url("/")]["status"] == "unfetched"

    assert "--allow-network" in embedded.run("crawl", *FAST, code=1).stderr
    assert not site.log
    embedded.run("crawl", site.url("/"))
    assert len(embedded.documents()) == 4


def test_ctrl_c_keeps_what_was_done_and_the_same_command_resumes(embedded, serve):
    site = small_site(serve, size=20)
    site.pages["/9"].stall = gate = threading.Event()
    embedded.start(site.url("/"))
    until(lambda: len(site.log) == 22)

    embedded.process.send_signal(signal.SIGINT)
    embedded.finish(code=130)
    assert embedded.hits("word3") == [site.url("/3")]
    assert not embedded.json("status")[0]["idle"]

    gate.set()
    assert len(embedded.crawl(site.url("/")).documents()) == 21
    assert [url for url, count in requested([site]).items() if count > 1] == [site.url("/9")]


def test_a_crawl_that_runs_for_ever_can_be_read_and_steered(embedded, serve):
    site, later = small_site(serve), small_site(serve, 3, size=0)
    embedded.start(f"{site.url('/')}\tnutch.fetchInterval.fixed=2", options=(*FAST, *LOOPBACK, "--forever"))
    until(lambda: site.paths().count("/") > 1)
    until(lambda: embedded.hits("word1"))
    assert len(embedded.json("status")[0]["workers"]) == 1

    site.pages["/"] = html("Home", "rewritten", {"/1": "renamed"})
    embedded.run("inject", later.url("/"))
    until(
        lambda: (
            embedded.hits("rewritten")
            and embedded.hits("renamed")[1:]
            and later.url("/") in embedded.documents()
        )
    )
    embedded.run("rank")

    shutil.rmtree(embedded.folder / "index")
    embedded.run("reindex")
    until(lambda: (embedded.folder / "index" / "meta.json").exists() and embedded.hits("word1"))
    embedded.process.send_signal(signal.SIGTERM)
    assert "Results:" in embedded.finish().output


def test_documents_are_kept_without_an_index_and_indexed_later(embedded, serve, solr_core):
    site = small_site(serve)
    embedded.crawl(site.url("/"), options=(*FAST, "--no-index"))
    assert len(embedded.documents()) == 4
    assert not (embedded.folder / "index").exists()
    assert "reindex" in embedded.run("search", "word1", code=1).stderr

    embedded.run("reindex")
    assert embedded.hits("word1") == [site.url("/1")]

    embedded.run("crawl", "--solr", solr_core)
    assert {each["id"] for each in solr_documents(solr_core)} == {
        each["id"] for each in embedded.json("export")
    }
    assert embedded.hits("word2") == [site.url("/2")]
    assert set(requested([site]).values()) == {1}


def test_ten_recrawls_of_an_unchanged_site_write_nothing_to_solr(embedded, serve_web, solr_core):
    web, sites = serve_web(40)
    web.mutate(15)
    embedded.crawl(*web.seeds, options=(*FAST, "--solr", solr_core)).run("rank")

    def state():
        stamps = {each["url"]: each["_version_"] for each in solr_documents(solr_core, fl="url,_version_")}
        return stamps, {url: row["score"] for url, row in embedded.rows().items()}

    settled = state()
    for _ in range(10):
        embedded.recrawl()

    assert state() == settled and settled[0]
    assert set(requested(sites).values()) == {11}


def test_a_new_crawl_overwrites_an_old_one_s_documents_in_solr(serve, solr_core, tmp_path):
    site = small_site(serve, size=0)
    for text in ("first", "second"):
        site.pages["/"] = html("Home", text)
        result = streamcrawl("crawl", site.url("/"), "--dir", tmp_path / text, "--solr", solr_core, "--json")
        assert json.loads(result.stdout)["documents"] == 1
        assert [each["content"] for each in solr_documents(solr_core)] == [text]
