"""The embedded crawl under `kill -9` at random moments, and with a disk that is low or full."""

import random
import resource
import shutil
import time
from collections import Counter
from itertools import pairwise

from streams.crawldb import keys
from streams.records.pages import Host, Page
from streams.runtime.embedded.folder import Folder
from streams.stage import Table
from streams.urls.keys import url_key
from tests.support.runtimes import FAST, requested, start, until
from tests.support.web import Truth


def under_lease(crawl):
    """The URLs of a stopped crawl that were handed out, and whose answers it has not stored."""
    database = Folder(crawl.folder).open_for_reading()
    table = Table(database.views["crawldb"], 0, 1)
    hosts = [table.fact(keys.HOST + key[1:], Host) for key, _ in table.view.scan(keys.LEASED)]
    urls = {
        url
        for host in hosts
        for lease in host.leases
        for url in lease.urls
        if (table.fact(keys.PAGE + url_key(url), Page) or Page(url)).lease < lease.version
    }
    database.close()
    return urls


def repeats(sites):
    return requested(sites) - Counter(set(requested(sites)))


def test_kill_9_at_random_moments(embedded, serve_web):
    web, sites = serve_web(500, seed=5)
    web.mutate(60)
    choose, delay = random.Random(5), 0.05
    embedded.start(*web.seeds, options=("--delay", delay))

    leased = Counter()
    for _ in range(10):
        time.sleep(choose.uniform(0.2, 1.6))
        embedded.close()
        if requested(sites):  # Before that, the folder may be half made.
            leased.update(under_lease(embedded))
        embedded.kill_and_restart()
    embedded.finish().run("rank")

    Truth(web).check(*embedded.dumps())
    assert repeats(sites) <= leased
    for site in sites:
        assert min(later.start - earlier.start for earlier, later in pairwise(site.log)) >= delay
    documents = embedded.documents()
    for url in choose.sample(sorted(documents), 5):
        assert url in embedded.hits(documents[url]["title"])


def test_a_full_disk_stops_the_crawl_with_one_line_and_loses_nothing(embedded, serve_web):
    web, sites = serve_web(400, seed=6)
    leased = Counter()
    for most_bytes in (100_000, 300_000):
        embedded.process = start(
            *("crawl", *embedded.where, *web.seeds, *FAST),
            preexec_fn=lambda most=most_bytes: resource.setrlimit(resource.RLIMIT_FSIZE, (most, most)),
        )
        assert "File too large" in embedded.finish(code=1).errors.splitlines()[-1]
        leased.update(under_lease(embedded))
    assert 0 < len(requested(sites)) < len(web.pages)

    embedded.crawl(*web.seeds).run("rank")

    Truth(web).check(*embedded.dumps())
    assert repeats(sites) <= leased


def test_a_low_disk_pauses_fetching_until_there_is_room(runtime, serve_web, tmp_path):
    web, sites = serve_web(20)
    options = (*FAST, "--set", f"disk.min_free_bytes={2 * shutil.disk_usage(tmp_path).total}")
    if hasattr(runtime, "workers"):
        runtime.options = options
        runtime.start_worker("only", "--allow-network", "127.0.0.0/8")
        runtime.start(*web.seeds)
        until(lambda: "pausing" in runtime.log("only"))
        runtime.run("wait", "--timeout", 4, code=1)
    else:
        runtime.start(*web.seeds, options=options)
        assert any("pausing" in line for line in runtime.process.stderr)
        runtime.run("wait", "--timeout", 2, code=1)
    assert not requested(sites)

    runtime.close()
    runtime.crawl(*web.seeds, options=(*FAST, "--set", "disk.min_free_bytes=0"))
    assert set(runtime.documents()) == set(web.pages)
