import pytest

from streams.urls.keys import url_key
from streams.urls.scope import Scope, key_ranges, root_of


@pytest.mark.parametrize(
    ("seed", "url", "narrowest"),
    [
        ("https://example.org/docs/index.html", "http://www.example.org/docs/a/b?c", "prefix"),
        ("https://www.example.org/docs", "https://example.org/docs?page=2", "prefix"),
        ("https://example.org/docs", "https://example.org/docs-old/", "host"),
        ("https://example.org/docs/?a=/b/", "https://example.org/x?/docs/", "host"),
        ("https://example.org/", "https://blog.example.org/", "domain"),
        ("https://www.shop.co.uk/", "https://pay.shop.co.uk/", "domain"),
        ("https://shop.co.uk/", "https://bank.co.uk/", "any"),
        ("https://one.github.io/", "https://two.github.io/", "any"),
        ("https://example.org/", "https://notexample.org/", "any"),
        ("http://10.0.0.1/", "http://11.0.0.1/", "any"),
        ("http://[::1]/", "http://[::1]:8080/a", "prefix"),
    ],
)
def test_the_narrowest_scope_that_holds_a_url(seed, url, narrowest):
    scope, kinds = Scope(), ["prefix", "host", "domain", "any"]
    scope.add(root_of(seed))

    holding = [kind for kind in kinds if scope.contains(url, kind)]

    assert holding == kinds[kinds.index(narrowest) :]
    assert all(url_key(url).startswith(tuple(key_ranges(root_of(seed).host, kind))) for kind in holding[:-1])
