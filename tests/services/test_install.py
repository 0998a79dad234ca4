from concurrent.futures import ThreadPoolExecutor

import pytest

from streams.errors import CrawlError
from streams.services import install


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("STREAMCRAWL_SERVICES_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def downloads(monkeypatch):
    prefixes = []

    async def download(prefix, _):
        prefixes.append(prefix)
        prefix.mkdir()

    monkeypatch.setattr(install, "_download", download)
    return prefixes


def test_concurrent_callers_install_once(home, downloads):
    with ThreadPoolExecutor(8) as pool:
        installations = set(pool.map(lambda _: install.ensure_installed(), range(8)))
    assert len(downloads) == len(installations) == 1
    assert installations.pop().java.is_relative_to(home)


def test_an_interrupted_install_is_redone_from_nothing(downloads):
    install.ensure_installed()
    (prefix,) = downloads
    (prefix / "finished").rename(prefix / "half-written")
    install.ensure_installed()
    assert [path.name for path in prefix.iterdir()] == ["finished"]


def test_a_failed_download_is_one_line(tmp_path, monkeypatch):
    monkeypatch.setattr(install, "CHANNEL", (tmp_path / "no-channel").as_uri())
    with pytest.raises(CrawlError, match="cannot download Kafka and Solr") as raised:
        install.ensure_installed()
    assert "\n" not in str(raised.value)


def test_an_unusable_home_names_the_variable(home):
    home.touch()
    with pytest.raises(CrawlError, match="set STREAMCRAWL_SERVICES_HOME"):
        install.ensure_installed()
