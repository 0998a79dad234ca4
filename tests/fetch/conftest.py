import pytest

from tests.support.site import Site, html


def _serve(host):
    with Site(host, {f"/{number}": html(f"Page {number}") for number in range(60)}) as site:
        yield site


@pytest.fixture
def site():
    """Serves the pages /0 to /59, and no robots.txt."""
    yield from _serve("127.0.0.1")


@pytest.fixture
def twin():
    """Another origin on the host of `site`."""
    yield from _serve("127.0.0.1")


@pytest.fixture
def other():
    """Another host."""
    yield from _serve("127.0.0.2")
