import pytest

from streams.index.fields import document_id, solr_fields
from tests.support.services import make_document


def test_an_id_is_the_md5_of_the_url_or_the_url_itself():
    assert document_id("http://example.com/", "hash") == "a6bf1757fff057f266b697df9cf176fd"
    assert document_id("http://example.com/", "url") == "http://example.com/"


def test_a_full_document_has_nutchs_names():
    document = make_document(
        url="http://example.com/",
        title="Title",
        content="Text",
        anchors=["one", "two"],
        boost=0.5,
        fetch_time=1_700_000_000.25,
        language="en",
        last_modified="Wed, 21 Oct 2015 07:28:00 GMT",
        description="About",
        keywords="a, b",
        metadata={"team": "docs"},
    )
    assert solr_fields(document, "url") == {
        "id": "http://example.com/",
        "url": "http://example.com/",
        "host": "example.com",
        "title": "Title",
        "content": "Text",
        "anchor": ["one", "two"],
        "digest": document.digest,
        "boost": 0.5,
        "tstamp": "2023-11-14T22:13:20.250Z",
        "type": "text/html",
        "lang": "en",
        "lastModified": "2015-10-21T07:28:00Z",
        "contentLength": 100,
        "description": "About",
        "keywords": "a, b",
        "meta_team": "docs",
    }


def test_only_optional_fields_are_left_out_when_empty():
    fields = solr_fields(make_document(media_type="", metadata={"team": ""}), "hash")
    assert (fields["title"], fields["content"], fields["anchor"]) == ("", "", [])
    assert not fields.keys() & {"type", "lang", "lastModified", "description", "keywords", "meta_team"}


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("https://example.com:8443/a:1", "example.com"),
        ("http://[::1]/", "[::1]"),
        ("http://[::1]:8080/", "[::1]"),
        ("http://user:word@example.com/@x", "example.com"),
    ],
)
def test_the_host_has_no_port_or_user(url, host):
    assert solr_fields(make_document(url=url), "hash")["host"] == host


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("Sunday, 06-Nov-94 08:49:37 GMT", "1994-11-06T08:49:37Z"),
        ("Sun Nov  6 08:49:37 1994", "1994-11-06T08:49:37Z"),
        ("Sun, 06 Nov 1994 08:49:37 +0200", "1994-11-06T06:49:37Z"),
        ("yesterday", None),
        ("0", None),
        ("Mon, 31 Feb 2020 00:00:00 GMT", None),
        ("Fri, 31 Dec 9999 23:59:59 -0100", None),
        ("Fri, 31 Dec 99999999999999999999 23:59:59 GMT", None),
    ],
)
def test_last_modified_is_utc_or_absent(header, expected):
    assert solr_fields(make_document(last_modified=header), "hash").get("lastModified") == expected


@pytest.mark.parametrize(
    ("seconds", "expected"), [(0.0, "1970-01-01T00:00:00Z"), (1e18, "2015-10-21T07:28:00Z")]
)
def test_the_pages_own_date_comes_before_the_header(seconds, expected):
    document = make_document(modified_time=seconds, last_modified="Wed, 21 Oct 2015 07:28:00 GMT")
    assert solr_fields(document, "hash")["lastModified"] == expected
