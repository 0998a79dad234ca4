"""What `explain` says of a document that the search index refused."""

from contextlib import closing

from streams.index.stage import REFUSAL
from streams.runtime.embedded.folder import Folder
from tests.support.runtimes import FAST
from tests.support.site import html

NUMERIC_TITLES = '<field name="number" type="long"/><copyField source="title" dest="number"/></schema>'

FUSSY_WRITER = """
import os

class Writer:
    def __init__(self, target):
        self.identity = self.flag = target

    def write(self, documents, removed_urls, removed_ids):
        refused = documents if os.path.exists(self.flag) else []
        return [(each, f"no room for {each.title} \\udc80" * 9999) for each in refused]

    def commit(self): ...

    def close(self): ...
"""


def verdict(crawl, url):
    (found,) = crawl.json("explain", url)
    return found["verdict"], found["indexed"], found["summary"]


def test_a_document_is_refused_by_solr_until_a_later_version_is_accepted(runtime, serve, make_solr_core):
    site = serve(2, {"/": html("1", "home", {"/a": ""}), "/a": html("Seven", "first")})
    runtime.solr = make_solr_core(edit_schema=lambda schema: schema.replace("</schema>", NUMERIC_TITLES))

    runtime.crawl(site.url("/"), options=(*FAST, "--solr", runtime.solr))

    code, is_indexed, summary = verdict(runtime, site.url("/a"))
    assert (code, is_indexed) == ("refused", False)
    assert "index refused" in summary and "Seven" in summary
    assert verdict(runtime, site.url("/"))[:2] == ("indexed", True)

    site.pages.update({"/": html("One", "home again", {"/a": ""}), "/a": html("7", "second")})
    runtime.recrawl()

    assert verdict(runtime, site.url("/a"))[:2] == ("indexed", True)
    assert verdict(runtime, site.url("/"))[:2] == ("refused", False)


def test_a_plugin_s_refusal_ends_with_a_reindex_and_is_erased_by_a_purge(
    embedded, serve, tmp_path, monkeypatch
):
    (info := tmp_path / "fussy-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: fussy\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[streamcrawl.index_writers]\nfussy = fussy:Writer\n")
    (tmp_path / "fussy.py").write_text(FUSSY_WRITER)
    (is_full := tmp_path / "full").touch()
    monkeypatch.chdir(tmp_path)  # `python -m` finds the plugin there.
    home = serve(2, {"/": html("Kelp", "text")}).url("/")

    def stored_causes():
        with closing(Folder(embedded.folder).open_for_reading()) as database:
            return sum(b"no room" in row for _, row in database.views["index"].scan(REFUSAL))

    writer = ("--set", "index.writer=fussy", "--set", f"index.writer_target={is_full}")
    code, _, summary = verdict(embedded.crawl(home, options=(*FAST, *writer)), home)
    assert code == "refused" and "no room for Kelp" in summary and len(summary) < 1100

    is_full.unlink()
    embedded.run("reindex")
    assert verdict(embedded, home)[:2] == ("indexed", True)

    is_full.touch()
    embedded.run("reindex")
    assert (verdict(embedded, home)[0], stored_causes()) == ("refused", 1)
    embedded.run("purge", home)
    assert stored_causes() == 0
