import gzip

import pytest

from streams.config import Credential
from streams.warc.originals import Originals
from streams.warc.records import Capture
from tests.fetch.rig import fetch, lease, outcomes
from tests.support.site import Response, Site, plain
from tests.warc.reading import archive, page, sha1

VIDEO = {"Content-Type": "video/mp4"}


@pytest.fixture
def site():
    with Site() as site:
        yield site


def visit(site, response, **settings):
    site.pages["/a"] = response
    return fetch(lease(site.url("/a")), warc="on", **settings)


def test_headers_describe_the_decoded_body(site, tmp_path):
    headers = {"Content-Encoding": "gzip", "Link": ["<a>", "<é>"], "Set-Cookie": "a=1", "ETag": "v"}
    headers["X-Streamcrawl-Truncated"] = "forged"
    (record,) = archive(tmp_path, visit(site, Response(200, headers, gzip.compress(b"hello"), chunked=True)))
    assert (record.kind, record.fields["WARC-Target-URI"], record.body) == (
        "response",
        site.url("/a"),
        b"hello",
    )
    assert record.head.split("\r\n") == [
        "HTTP/1.1 200 OK",
        "x-crawler-content-encoding: gzip",
        "link: <a>",
        "link: <%C3%A9>",
        "etag: v",
        "x-crawler-transfer-encoding: chunked",
        "content-length: 5",
    ]


@pytest.mark.parametrize(
    ("response", "outcome", "body", "truncated"),
    [
        (Response(200, VIDEO, b"x" * 400_000), "ok", b"x" * 400_000, None),
        (Response(200, VIDEO, chunked=True), "ok", b"", None),
        (Response(301, {"Location": "/b"}, "moved"), "moved", b"moved", None),
        (Response(404, body="sorry"), "gone", b"sorry", None),
        (Response(204), "rejected", b"", None),
        (Response(200, body=b"x" * 600_000), "gone", b"", "length"),
        (Response(200, VIDEO, b"x" * 600_000, chunked=True), "ok", b"", "length"),
        (Response(500, body=b"x" * 400_000, chunked=True), "failed", b"", "length"),
        (Response(404, body="sorry", cut_after=2), "gone", b"", "disconnect"),
        (Response(404, body="sorry", drip=30), "gone", b"", "time"),
        (Response(403, {"Content-Encoding": "gzip"}, "plain"), "rejected", b"", "unspecified"),
    ],
    ids=lambda value: len(value) if isinstance(value, bytes) else None,
)
def test_every_response_is_kept_or_marked_as_truncated(site, tmp_path, response, outcome, body, truncated):
    results = visit(site, response, max_bytes=500_000, timeout_seconds=1)
    (record,) = archive(tmp_path, results)
    assert (outcomes(results), record.head.split()[1]) == ([outcome], str(response.status))
    assert (record.body, record.fields.get("WARC-Truncated")) == (body, truncated)


def test_visits_without_a_response_leave_no_file(site, tmp_path):
    results = visit(site, Response(drop=True))
    site.pages["/robots.txt"] = plain("User-agent: *\nDisallow: /")
    results += visit(site, Response())
    assert (outcomes(results), archive(tmp_path, results)) == (["failed", "denied"], [])


def test_a_304_is_a_revisit_that_names_its_original_if_known(site, tmp_path):
    (first,) = visit(site, Response(body="hello"))
    (second,) = fetch(lease(first.url, etag=first.visit.etag), warc="on")
    original, known = archive(tmp_path / "both", [first, second])
    (unknown,) = archive(tmp_path / "later", [second])
    for record in (known, unknown):
        assert (record.kind, record.head.split()[1], record.body) == ("revisit", "304", b"")
        assert record.fields["WARC-Profile"] == "http://netpreserve.org/warc/1.1/revisit/server-not-modified"
    assert known.fields["WARC-Refers-To"] == original.fields["WARC-Record-ID"]
    assert "WARC-Refers-To" not in unknown.fields


def test_a_repeated_body_is_a_revisit_and_a_repeated_result_is_nothing(tmp_path):
    original, *copies = archive(tmp_path, [page(name, b"same") for name in "aabc"])
    assert [(copy.kind, copy.body) for copy in copies] == [("revisit", b"")] * 2
    assert {
        "WARC-Profile": "http://netpreserve.org/warc/1.1/revisit/identical-payload-digest",
        "WARC-Payload-Digest": sha1(b"same"),
        "WARC-Refers-To": original.fields["WARC-Record-ID"],
        "WARC-Refers-To-Target-URI": "http://a.example/a",
        "WARC-Refers-To-Date": "2027-01-15T08:00:00.500000Z",
    }.items() <= copies[1].fields.items()


def test_the_memory_of_bodies_is_bounded():
    originals, pages = Originals(capacity=2), [page(name) for name in "abc"]
    for each in pages:
        originals.note(each, Capture.of(each))
    assert [originals.find(each, Capture.of(each)) is not None for each in pages] == [False, True, True]


@pytest.mark.parametrize(("access", "count"), [("", 0), ("staff", 1)])
def test_a_protected_page_needs_an_access_label(site, tmp_path, monkeypatch, access, count):
    monkeypatch.setenv("STREAMCRAWL_SECRET_A", "t0ken")
    credentials = (Credential(site.url(), "A", "bearer", access),)
    results = visit(site, Response(200, {"X-Seen": "t0ken"}, "Bearer t0ken"), credentials=credentials)
    records = archive(tmp_path, results, credentials=credentials)
    assert (len(records), "t0ken" in repr(records)) == (count, False)
