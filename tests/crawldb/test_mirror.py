"""The index mirrors the web, whatever order records come in and wherever a partition crashes."""

import os
import random

import pytest

from streams.config import DAY
from tests.support.web import Truth, Web

ORIGINS = [f"http://{name}.example" for name in ("alder", "beech", "cherry", "elm", "fir")]
SEEDS = range(int(os.environ.get("MIRROR_SEEDS", 3)))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "trouble",
    [{"partitions": 1}, {"disorder": 0.3}, {"disorder": 0.2, "crashes": 0.01}],
    ids=["orderly", "twice-and-late", "crashes"],
)
def test_index_anchors_and_inlinks_follow_a_changing_web(simulate, seed, trouble):
    web = Web(ORIGINS, 40, random.Random(seed))
    crawl = simulate(web, seed, crawl__orphan_seconds=0, **trouble)
    crawl.inject(*web.seeds).run().run(rank=True)
    Truth(web).check(*crawl.dumps())

    for round_number in range(12):
        if round_number % 4 == 3:
            web.down = {web.random.choice(ORIGINS)}
        else:
            web.down = set()
            web.mutate(12)
        crawl.recrawl(after=DAY, rank=True)
        Truth(web).check(*crawl.dumps())
    assert crawl.crash_count or "crashes" not in trouble


def test_a_store_rebuilt_from_the_compacted_changelog_answers_as_the_live_one(simulate):
    web = Web(ORIGINS, 60, random.Random(7))
    crawl = simulate(web, disorder=0.2).inject(*web.seeds).run()
    for _ in range(4):
        web.mutate(20)
        crawl.recrawl(after=DAY, rank=True)
    live = crawl.dumps()

    for place in list(crawl.stages):
        crawl.restart(place, wipe=True)

    assert crawl.dumps() == live
    requests, writes = len(crawl.requests), crawl.index_writes.total()
    crawl.run(rank=True)
    assert (crawl.dumps(), len(crawl.requests), crawl.index_writes.total()) == (live, requests, writes)


def test_recrawling_an_unchanged_web_writes_nothing_and_moves_no_score(simulate):
    web = Web(ORIGINS, 60, random.Random(11))
    web.mutate(30)
    crawl = simulate(web, disorder=0.2).inject(*web.seeds).run().run(rank=True)
    scores = {row["url"]: row["score"] for row in crawl.dumps()[0]}
    writes, requests = crawl.index_writes.total(), len(crawl.requests)

    for _ in range(10):
        crawl.recrawl(after=DAY, rank=True)

    assert len(crawl.requests) >= requests + 10 * len(scores)
    assert crawl.index_writes.total() == writes
    assert {row["url"]: row["score"] for row in crawl.dumps()[0]} == scores
