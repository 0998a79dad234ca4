"""A crawl with three workers, under a seeded series of faults.

`FAULT_RUNS=10` is the long form: ten runs of ten faults, which go through every kind several times.
"""

import os
import random
import time
from itertools import cycle, islice, pairwise

import pytest

from streams.config import KafkaConfig
from streams.crawldb.frontier import WORK_SECONDS
from streams.runtime.kafka.cluster import Cluster
from streams.runtime.kafka.lag import read_offsets
from streams.runtime.kafka.plan import UNTIL_READ
from streams.services.launcher import down, up
from tests.faults.crashing_worker import STEPS
from tests.faults.mishaps import OTHER_MISHAPS, SESSION_SECONDS, TroubledCluster
from tests.support.runtimes import LOOPBACK, requested, until
from tests.support.web import Truth, WebPage

RUNS = int(os.environ.get("FAULT_RUNS", 0))
FAULTS_PER_RUN = 10
DELAY = 0.5
TAKEOVER_SECONDS = 20
PAGES_PER_FAULT = 110
SHORT_FORM = [["crawldb mid-changelog", "restart_broker", "send_garbage", "fill_disk", "restart_solr"]]


def long_form():
    kinds = [*STEPS, *OTHER_MISHAPS, *OTHER_MISHAPS]
    faults = list(islice(cycle(kinds), RUNS * FAULTS_PER_RUN))
    random.Random(0).shuffle(faults)
    return [faults[start::RUNS] for start in range(RUNS)]


@pytest.fixture
def own_services(tmp_path):
    """These get killed, so they cannot be the shared ones."""
    try:
        yield tmp_path, up(tmp_path)
    finally:
        down(tmp_path)


@pytest.mark.parametrize(("seed", "faults"), list(enumerate(long_form() or SHORT_FORM)), ids=str)
def test_faults_change_nothing(own_services, serve_web, tmp_path, seed, faults):
    web, sites = serve_web(40, seed)
    web.mutate(15)
    for origin in web.origins:  # A long list on each host keeps it busy through all the faults.
        for number in range(PAGES_PER_FAULT * len(faults) // len(sites) * 2):
            web.pages[f"{origin}/list/{number}"] = WebPage(f"{origin} entry {number}")
            web.pages[f"{origin}/"].links[f"{origin}/list/{number}"] = "entry"
    truth = Truth(web)
    folder, services = own_services
    crawl = TroubledCluster(
        tmp_path / "cluster", folder, services.kafka, services.solr, random.Random(seed), web.seeds
    )
    crawl.options = (*LOOPBACK, "--delay", DELAY)
    pauses = []
    try:
        for name in ("a", "b", "c"):
            crawl.start_worker(name)
        crawl.options = ()
        crawl.await_workers()
        crawl.start(*web.seeds)
        until(lambda: all(len(site.log) > 3 for site in sites))

        for fault in faults:
            assert len(requested(sites)) < len(truth.pages)
            died_at = crawl.crash_at(fault) if " " in fault else getattr(crawl, fault)()
            settled_at = died_at + SESSION_SECONDS if died_at else time.time()
            await_requests_after(settled_at, crawl, sites)
            if died_at:
                pauses.append((max(resumed_at(site, died_at) for site in sites) - died_at, fault))
            until(crawl.have_all_joined)

        disturbed_until = time.time()
        crawl.reconfigure("--delay", 0)
        crawl.finish().run("rank")
        truth.check(*crawl.dumps())
        assert len(crawl.documents()) > 0.9 * len(truth.alive)
        await_trim(crawl)
    finally:
        crawl.close()

    for site in sites:
        starts = [request.start for request in site.log if request.start < disturbed_until]
        assert min(later - earlier for earlier, later in pairwise(starts)) >= DELAY
    repeats = requested(sites).total() - len(truth.pages)
    assert repeats <= len(faults) * len(sites) * (1 + WORK_SECONDS / DELAY)
    print(
        f"\n{len(faults)} faults, {len(truth.pages)} URLs, {repeats} repeats, back after",
        ", ".join(f"{seconds:.1f} s ({fault})" for seconds, fault in pauses),
    )
    if RUNS:  # The short form shares its machine with the other tests.
        assert [(seconds, fault) for seconds, fault in pauses if seconds > TAKEOVER_SECONDS] == []


def await_trim(crawl):
    """The workers delete all that they have consumed, whatever they have been through."""
    topics = Cluster(KafkaConfig(brokers=crawl.kafka, name=crawl.name))
    offsets = read_offsets(topics, topics.require_crawl())
    consumed = {place: offset for place, offset in offsets.consumed.items() if place[0] in UNTIL_READ}
    assert {topic for (topic, _), offset in consumed.items() if offset} == set(UNTIL_READ)
    until(lambda: all(start >= consumed[place] for place, start in topics.start_offsets(consumed).items()))


def await_requests_after(moment, crawl, sites):
    until(lambda: crawl.check_workers() or all(site.log[-1].start > moment for site in sites), 180)


def resumed_at(site, died_at):
    """The end of the host's longest silence since the death."""
    times = [died_at, *(request.start for request in site.log if request.start > died_at)]
    earlier, later = max(pairwise(times), key=lambda pair: pair[1] - pair[0])
    return later if later - earlier > 4 * DELAY else died_at
