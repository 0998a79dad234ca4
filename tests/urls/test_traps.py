import random
from datetime import UTC, datetime

import pytest

from streams.config import Config, TrapsConfig
from streams.urls.normalise import normalise
from streams.urls.rules import UrlRules
from streams.urls.traps import facet_family

NOW = datetime(2027, 1, 1, tzinfo=UTC).timestamp()

PATHS_BY_REASON = {
    "trap_repeats": "/a/a/a/a /x/a/b/a/b/a/b/a/b/ /a/b/a/c/a/d/a/e",
    "trap_path_length": "/1" * 31,
    "trap_parameters": f"""/?{"&".join(f"p{n}=1" for n in range(16))} /?a=1&a=1&a=1&a=1
        /?a=1&amp;amp;amp;amp;b=2 /in?to=/in%3Fto%3D/in%253Fto%253D/in%25253Fto/in%2525253Fto""",
    "trap_calendar": """/2031/05/ /events/2031-05-01 /news/2031/05/12/ /calendar/2031/5 /calendar/9999/12/
        /calendar/20310501 /?month=2031-05 /?year=2031&month=5 /?m=5&y=2031 /?date=20310501 /?month=203105
        /?tribe-bar-date=2031-05-01 /?date=05/01/2031 /?tx_cal[year]=2031&tx_cal[month]=05 /cal?year=2031
        /?c[date]=2031-05-01
        /?week=2031-W05 /calendar/1989/12/ /events?month=1989-12 /calendar.php?year=1800&month=May""",
    "": """/ /a/a/a/ /0/0/0/0/tile /2001/01/01/01/01 /?id=1&id=2&id=3&id=4&id=5
        /?a=1&amp;b=2&amp;c&amp;d&amp;e /?end_date=2099-12-31 /?start=10-5000 /calendar/4512/1
        /2030/12/ /calendar/1990/01 /1984/ /books/1984/2 /rfc/2616/10 /rfc2045/ /issues/2045/10
        /2048/ /4512/10 /calendar/event/4512/10
        /1969/07/21/moon.html /1985/05/ /history/events/1969/07/20 /archive?year=1923&month=5 /events/2031
        /newspaper?date=19120415 /?id=20310501 /?start=20310501 /article/20310501 /cars?year=2031 /?x=3&y=2048
        /2050/01/net-zero /?date=270105 /?until=2099-12-31 /calendar?year=2570&month=1 /calendar/1405/10
        /?update=2031-05 /product/2031-05 /local/1985/05""",
}


def trap(path, **limits):
    return UrlRules(Config(traps=TrapsConfig(**limits))).trap(normalise(f"http://example.org{path}"), NOW)


@pytest.mark.parametrize("reason", PATHS_BY_REASON)
def test_traps_and_their_lookalikes(reason):
    paths = PATHS_BY_REASON[reason].split()

    assert {path: trap(path) for path in paths} == dict.fromkeys(paths, reason)


@pytest.mark.parametrize(
    ("path", "setting", "passing", "failing"),
    [
        ("/a/a/", "max_segment_repeats", 2, 1),
        ("/a/b/", "max_path_segments", 2, 1),
        ("/?a&b", "max_query_parameters", 2, 1),
        ("/2028/01/", "years_ahead", 1, 0),
        ("/calendar/2000/01", "earliest_year", 2000, 2001),
    ],
)
def test_each_limit_is_the_last_value_allowed(path, setting, passing, failing):
    assert not trap(path, **{setting: passing})
    assert trap(path, **{setting: failing})


def test_facet_family():
    urls = ["http://a.org/s?x=1&y=2", "http://a.org/s?x=1&", "http://a.org/s&t"]

    assert [facet_family(url) for url in urls] == ["http://a.org/s", "", ""]
    assert facet_family("http://a.org/s?f=2&t=7&sort=up") == "http://a.org/s?t=7"


def test_any_url_gets_a_known_reason():
    rng = random.Random(3)
    parts = [*"/?&=-%5", "/a", "2031", "0000", "05", "/calendar/", "year=", "month=", "date=", "amp;"]
    reasons = {trap("/" + "".join(rng.choices(parts, k=rng.randint(1, 40)))) for _ in range(5000)}

    assert {"", "trap_repeats"} <= reasons <= set(PATHS_BY_REASON)
