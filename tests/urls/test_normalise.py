import json
import random
import re
from urllib.parse import unquote_to_bytes

import pytest

from streams.urls import normalise as normalising
from streams.urls.keys import key_url, url_key
from streams.urls.normalise import MAX_URL_LENGTH, BadUrl, normalise, normalise_typed, resolve

PIECES = [
    *"/////..??#%%@:;,&='\"<>[]\\^`{|}~ \t\0\x7faZ0-_é例。\ud800",
    *["%2e", "%2E", "%2f", "%25", "%41", "%c3", "..", "xn--", ":80", ":443", ":65536", "0x7f", "255", "org"],
]
STARTS = [
    "http://",
    "https://a.org",
    "http://a.org/",
    "http://a.org/b?",
    "http://[::1]",
    "http://10.0.0.",
    "",
]


def or_none(function, *arguments):
    try:
        return function(*arguments)
    except BadUrl:
        return None


def random_urls(count):
    dice = random.Random(1)
    return [dice.choice(STARTS) + "".join(dice.choices(PIECES, k=dice.randrange(7))) for _ in range(count)]


def test_nutch_cases(shared_data):
    rows = map(json.loads, (shared_data / "nutch/normalise.jsonl").read_text().splitlines())
    rows = [row for row in rows if not row["config"]]
    assert len(rows) == 88
    for row in rows:
        expected = row["expected"]
        if expected and not expected.startswith(("http://", "https://")):
            expected = None  # Only http and https URLs with a host can be crawled.
        elif expected and not expected.isascii():
            expected = row["whatwg"]  # Hosts are Punycode, so that a host has one key.
        assert or_none(normalise, row["input"]) == expected, row["input"]


def test_whatwg_cases(shared_data):
    cases = json.loads((shared_data / "url/urltestdata.json").read_text())
    assert len(cases) == 514
    for case in cases:
        url = (
            or_none(resolve, case["base"], case["input"])
            if case["base"]
            else or_none(normalise, case["input"])
        )
        # DNS cannot look up a host with an empty label.
        if case.get("failure") or "" in case["hostname"].removesuffix(".").split("."):
            assert url is None, case["input"]
            continue
        # Nutch's rules drop user-info, fragments and doubled slashes, and respell escapes.
        port = case["port"] and f":{case['port']}"
        origin = f"{case['protocol']}//{case['hostname'].removesuffix('.')}{port}"
        expected = origin + re.sub("/+", "/", case["pathname"]) + case["search"]
        assert unquote_to_bytes(url.removesuffix("?")) == unquote_to_bytes(expected.removesuffix("?"))


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("http://a.org/caf%c3%a9", "http://a.org/caf%C3%A9"),
        ("http://a.org/caf%C3%A9", "http://a.org/caf%C3%A9"),
        ("http://a.org/café", "http://a.org/caf%C3%A9"),
        ("http://a.org/sale/50%-off", "http://a.org/sale/50%25-off"),
        ("http://a.org/%2541", "http://a.org/%2541"),
        ("http://me:secret@A.org.:80//x//y?z=//#top", "http://a.org/x/y?z=//"),
        ("http://[0:0::1]:8080", "http://[::1]:8080/"),
    ],
)
def test_spelling(url, expected):
    assert normalise(url) == expected


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("ftp://a.org/", "http or https"),
        ("/relative", "not a valid URL"),
        ("http://[campus", "not a valid URL"),
        ("http://a..org/", "empty label"),
        (f"http://{'a' * 64}.org/", "too long for DNS"),
        ("http://a.org/".ljust(MAX_URL_LENGTH + 1, "x"), "longer than 4096"),
        ("http://a.org/" + "é" * 1000, "longer than 4096"),
    ],
    ids=lambda value: value[:20],
)
def test_refusal_names_the_cause(url, cause):
    with pytest.raises(BadUrl, match=cause):
        normalise(url)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("  HTTPS://Example.ORG ", "https://example.org/"),
        ("example.org/a", "https://example.org/a"),
        ("//example.org/@me", "https://example.org/@me"),
        ("example.org?next=http://b.org/", "https://example.org/?next=http://b.org/"),
        ("example.org:443", "https://example.org/"),
        ("example.org:8080/a", "http://example.org:8080/a"),
        ("localhost", "http://localhost/"),
        ("localhost:8000", "http://localhost:8000/"),
        ("192.0.2.1/a", "http://192.0.2.1/a"),
        ("[::1]:81", "http://[::1]:81/"),
        ("Bücher.example", "https://xn--bcher-kva.example/"),
    ],
)
def test_typed(text, expected):
    assert normalise_typed(text) == expected


@pytest.mark.parametrize("text", ["", "url", "My sites", "2024", "1.5", "./a.txt", "http://a.org,Home"])
def test_typed_words_are_not_hosts(text):
    with pytest.raises(BadUrl):
        normalise_typed(text)


@pytest.mark.parametrize("text", ["https://me:secret@a.org/", "me:secret@a.org", "HTTP:/me:secret@a.org"])
def test_typed_password_is_refused_and_not_shown(text):
    with pytest.raises(BadUrl, match="password") as refusal:
        normalise_typed(text)
    assert "secret" not in str(refusal.value)


def test_results_are_stable_ascii_and_round_trip_through_keys():
    texts = random_urls(20_000)
    urls = {or_none(function, text) for text in texts for function in (normalise, normalise_typed)} - {None}
    assert len(urls) > 3000
    for url in urls:
        assert url.isascii()
        assert normalise(url) == url
        assert key_url(url_key(url)) == url


def test_the_short_cut_changes_no_result(monkeypatch):
    texts = random_urls(20_000)
    quick = [or_none(normalise, text) for text in texts]
    monkeypatch.setattr(normalising, "_is_clean", lambda url: None)
    assert [or_none(normalise, text) for text in texts] == quick
