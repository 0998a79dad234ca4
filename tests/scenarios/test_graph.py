"""A generated web with a known link graph, crawled by each runtime."""

import time
from collections import Counter

from tests.support.runtimes import FAST, requested, until
from tests.support.web import Truth


def test_every_page_is_fetched_once_and_the_link_graph_is_inverted(runtime, serve_web):
    web, sites = serve_web(200)
    web.mutate(40)
    truth = Truth(web)

    runtime.crawl(*web.seeds)

    assert requested(sites) == Counter(truth.pages.keys())
    runtime.run("rank")
    truth.check(*runtime.dumps())
    (status,), (stats,) = runtime.json("status"), runtime.json("readdb", "--stats")
    by_status = Counter(row["status"] for row in runtime.rows().values())
    assert status["idle"]
    assert status["by_status"] == stats["by_status"] == by_status
    assert stats["total"] == len(truth.pages)
    assert {"fetched", "duplicate", "gone", "redir_perm"} <= set(by_status)
    url, document = next((url, each) for url, each in runtime.documents().items() if url not in web.seeds)
    assert url in runtime.hits(document["title"])


def test_the_index_follows_the_web_as_it_changes(runtime, serve_web):
    web, _ = serve_web(60, seed=1)
    runtime.crawl(*web.seeds, options=(*FAST, "--set", "crawl.orphan_seconds=0"))

    for round_number in range(3):
        if round_number == 1:
            web.down = {web.origins[0]}
        else:
            web.down = set()
            web.mutate(25)
        runtime.recrawl()
        runtime.run("rank")
        Truth(web).check(*runtime.dumps())

    listed = set()
    for change in runtime.json("tail", "changes"):
        assert (change["url"] in listed) == (change["change"] != "added")
        listed ^= {change["url"]} if change["change"] != "changed" else set()
    assert listed == set(runtime.documents())


def test_kill_9_loses_no_url(runtime, serve_web):
    web, sites = serve_web(1000, seed=2)
    respond = web.response
    web.response = lambda url: time.sleep(0.1) or respond(url)
    truth = Truth(web)
    runtime.start(*web.seeds, options=("--delay", "0", "--connections-per-host", "4"))

    for progress in (250, 600):
        until(lambda progress=progress: len(requested(sites)) >= progress)
        runtime.kill_and_restart()
        assert len(requested(sites)) < len(truth.pages)
    runtime.finish()

    assert set(requested(sites)) == set(truth.pages)
    assert requested(sites).total() < 1.3 * len(truth.pages)
    runtime.run("rank")
    truth.check(*runtime.dumps())
    assert len(runtime.documents()) == len(truth.alive)
