"""Nutch's worked examples, and the bounds that we add."""

import random

import pytest

from streams.config import DAY, HOUR, ScheduleConfig
from streams.crawldb.schedule import Cadence, plan
from streams.records.fetching import Seed
from tests.support.web import WebPage

NUTCH = ScheduleConfig(
    interval_seconds=30 * DAY, min_seconds=60, max_seconds=365 * DAY, force_seconds=90 * DAY
)
MONTHLY = Cadence(30 * DAY, fixed=False)
URL = "http://site.example/"


@pytest.mark.parametrize(
    ("interval", "finding", "age", "new_interval", "wait"),
    [
        (30 * DAY, "modified", 0, 2_073_600, 24 * DAY),
        (30 * DAY, "unmodified", 30 * DAY, 3_628_800, 33 * DAY),
        (42 * DAY, "unmodified", 63 * DAY, 5_443_200, 44.1 * DAY),
        (63 * DAY, "unmodified", 107.1 * DAY, 6_998_400, 74.97 * DAY),
        (70, "modified", 0, 60, 60),
        (30 * DAY, "unknown", 0, 30 * DAY, 30 * DAY),
    ],
)
def test_nutch_s_adaptive_examples(interval, finding, age, new_interval, wait):
    assert plan(interval, finding, age, MONTHLY, NUTCH) == pytest.approx((new_interval, wait))


@pytest.mark.parametrize("finding", ["modified", "unmodified", "unknown"])
def test_a_fixed_schedule_keeps_its_interval(finding):
    fixed = ScheduleConfig(mode="fixed")
    assert plan(0, finding, 9 * DAY, MONTHLY, fixed) == (2_592_000, 30 * DAY)
    assert plan(45 * DAY, finding, 9 * DAY, Cadence(30 * DAY, fixed=True), NUTCH) == (2_592_000, 30 * DAY)


def test_four_404s_in_a_row():
    intervals = [30 * DAY]
    for _ in range(4):
        intervals.append(plan(intervals[-1], "gone", 0, MONTHLY, NUTCH).interval)
    assert [interval / DAY for interval in intervals[1:]] == [45, 67.5, 81, 81]


def test_three_503s_make_a_new_url_gone_for_45_days(simulate):
    values = {"interval_seconds": 30 * DAY, "max_seconds": 365 * DAY, "retry_limit": 3}
    crawl = simulate(
        {URL: WebPage("home", {URL + "a": ""}), URL + "a": WebPage(status=503)},
        **{f"schedule__{name}": value for name, value in values.items()},
    )

    row = crawl.inject(URL).run().row(URL + "a")

    assert (row.status, row.retries, row.interval_seconds, len(crawl.requests)) == ("gone", 3, 45 * DAY, 4)
    assert row.next_fetch_time == row.fetch_time + 45 * DAY


def test_the_next_fetch_always_lies_within_the_bounds():
    choose, config = random.Random(0), ScheduleConfig(max_seconds=7 * DAY)
    for _ in range(2000):
        finding = choose.choice(["modified", "unmodified", "unknown", "gone"])
        interval, age = (
            choose.uniform(HOUR, 7 * DAY),
            choose.choice([0, 200 * DAY, choose.uniform(0, 40 * DAY)]),
        )
        assert HOUR <= plan(interval, finding, age, Cadence(DAY, False), config).wait <= 7 * DAY


def test_each_304_lengthens_the_interval_and_keeps_document_links_and_validators(simulate):
    pages = {URL: WebPage("one", {URL + "a": "link"}), URL + "a": WebPage("a")}
    crawl = simulate(pages).inject(URL).run()
    pages[URL].text = "two"
    intervals = [crawl.recrawl(after=HOUR).row(URL).interval_seconds]
    assert intervals == [0.8 * DAY]
    before = crawl.dumps()[1:]

    for _ in range(3):
        row = crawl.recrawl(after=HOUR).row(URL)
        assert (row.status, row.http_status) == ("notmodified", 304)
        assert row.interval_seconds == pytest.approx(1.4 * intervals[-1])
        intervals.append(row.interval_seconds)
    assert crawl.dumps()[1:] == before


def test_pages_fall_due_by_themselves_and_are_read_whole_once_in_a_while(simulate):
    crawl = simulate({URL: WebPage("same")}).inject(URL).run()
    crawl.now += 0.9 * DAY
    assert len(crawl.run().requests) == 1

    for _ in range(100):
        crawl.now += DAY
        crawl.run()

    assert 8 < len(crawl.requests) < 20
    assert [bool(request.etag) for _, request in crawl.requests].count(False) == 2


def test_a_seed_s_interval_is_honoured_below_the_minimum(simulate):
    crawl = (
        simulate({URL: WebPage("news")}).inject(Seed(URL, interval_seconds=120, fixed_interval=True)).run()
    )
    for _ in range(3):
        crawl.now += 121
        crawl.run()
    assert (len(crawl.requests), crawl.row(URL).interval_seconds) == (4, 120)


def test_failed_and_redirected_seeds_recover_unaided(simulate):
    moved, first, second = "http://moved.example/", "http://first.example/", "http://second.example/"
    pages = {moved: WebPage(redirect=first), first: WebPage("first"), second: WebPage("second")}
    crawl = simulate(pages).inject(URL, moved).run()
    for day in range(30):
        if day == 7:
            pages |= {URL: WebPage("back"), moved: WebPage(redirect=second)}
        crawl.now += DAY
        crawl.run()
    assert set(crawl.index) == {URL, second}


@pytest.mark.parametrize("values", [{"schedule__mode": "fixed"}, {"schedule__max_seconds": 2 * HOUR}])
def test_a_shorter_schedule_applies_to_stored_pages_but_not_to_a_seed_s_own_interval(simulate, values):
    crawl = simulate({URL: WebPage("a"), URL + "own": WebPage("b")})
    crawl.inject(URL, Seed(URL + "own", interval_seconds=2 * DAY)).run()

    crawl.configure(schedule__interval_seconds=2 * HOUR, **values)
    crawl.now += 3 * HOUR

    assert crawl.run().requested()[2:] == [URL]


def test_a_seed_that_has_never_answered_is_tried_every_day(simulate):
    row = simulate({URL: WebPage(status=401)}, schedule__interval_seconds=7 * DAY).inject(URL).run().row(URL)
    assert row.next_fetch_time == row.fetch_time + DAY
