"""TLS, keep-alive, name lookups and proxies."""

import socket
import threading
from base64 import b64encode

import pytest

from streams.fetch import resolver
from tests.fetch.proxy import running_proxy
from tests.fetch.rig import fetch, fetch_one, lease, outcomes, pages, play, until, verdict

PROXY_LOGIN = "Basic " + b64encode(b"me:hunter2").decode()


@pytest.fixture
def lookups(monkeypatch):
    """The names that were looked up. Those that start with `slow` wait for `gate`."""

    class Lookups(list):
        gate = threading.Event()

    asked, real = Lookups(), socket.getaddrinfo

    def look_up(host, *arguments, **options):
        asked.append(host)
        if host.startswith("slow"):
            asked.gate.wait(20)
        return real(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    yield asked
    asked.gate.set()


def named(site, name, path="/0"):
    return site.url(path).replace(site.host, name)


def test_an_untrusted_certificate_is_rejected(secure_site):
    result = fetch_one(secure_site.url("/0"))
    assert (verdict(result), secure_site.log) == (("rejected", "tls"), [])
    assert "certificate" in result.visit.detail


def test_a_private_ca_is_trusted_only_for_the_names_it_signed(secure_site, authority):
    requests = lease(secure_site.url("/0")) + lease(named(secure_site, "other-1.test"))
    results = {r.url: verdict(r) for r in fetch(requests, ca_file=str(authority / "ca.pem"))}
    assert [results[request.url] for request in requests] == [("ok", ""), ("rejected", "tls")]


def test_a_ca_file_adds_to_the_systems_roots(secure_site, authority, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(authority / "ca.pem"))
    assert fetch_one(secure_site.url("/0"), ca_file=str(authority / "unrelated.pem")).visit.outcome == "ok"


def test_a_missing_ca_file_rejects_only_https(site, secure_site, tmp_path):
    plain, secure = fetch(lease(site.url("/0"), secure_site.url("/0")), ca_file=str(tmp_path / "none.pem"))
    assert (verdict(plain), verdict(secure)) == (("ok", ""), ("rejected", "settings"))
    assert "fetch.ca_file" in secure.visit.detail


def test_one_connection_serves_robots_and_several_leases(site, secure_site, authority):
    async def scenario(rig):
        for first in (0, 2):
            await rig.fetch(lease(*pages(site, 2, first), *pages(secure_site, 2, first), delay=0.005))
        return outcomes(rig.results)

    assert play(scenario, ca_file=str(authority / "ca.pem")) == ["ok"] * 8
    assert [len({request.connection for request in each.log}) for each in (site, secure_site)] == [1, 1]


def test_a_slow_name_is_looked_up_once_and_delays_no_other(site, twin, lookups):
    async def scenario(rig):
        for server in (site, twin):
            rig.fetcher.submit(lease(named(server, "slow-1.test"), connections=2))
        rig.fetcher.submit(lease(named(site, "quick-1.test"), named(twin, "quick-1.test")))
        await until(lambda: len(rig.results) == 2)
        lookups.gate.set()
        await rig.settle()
        return [(result.url[7:11], result.visit.outcome) for result in rig.results]

    assert play(scenario) == [("quic", "ok")] * 2 + [("slow", "ok")] * 2
    assert sorted(lookups) == ["quick-1.test", "slow-1.test"]


@pytest.mark.parametrize(("seconds", "count"), [(1000.0, 1), (0.0, 2)])
@pytest.mark.parametrize(("name", "lifetime"), [("a-1.test", "_CACHE"), ("none.test", "_FAILURE")])
def test_answers_and_failures_are_kept_for_their_lifetime(
    site, twin, lookups, monkeypatch, name, lifetime, seconds, count
):
    monkeypatch.setattr(resolver, f"{lifetime}_SECONDS", seconds)
    fetch(lease(named(site, name), named(twin, name)))
    assert lookups == [name] * count


def test_a_proxy_carries_http_and_tunnels_https(site, secure_site, authority, monkeypatch):
    monkeypatch.setenv("STREAMCRAWL_SECRET_PROXY", "me:hunter2")
    with running_proxy(PROXY_LOGIN) as proxy:
        results = fetch(
            lease(*pages(site, 2), *pages(secure_site, 2)),
            proxy=proxy.url,
            proxy_secret="PROXY",
            ca_file=str(authority / "ca.pem"),
            allow_networks=(site.host,),
        )
    assert [(result.visit.outcome, result.visit.authenticated) for result in results] == [("ok", False)] * 4
    assert proxy.log == [
        *(("GET", site.url(path)) for path in ("/robots.txt", "/0", "/1")),
        ("CONNECT", f"{secure_site.host}:{secure_site.port}"),
    ]
    assert not any("proxy-authorization" in request.headers for request in secure_site.log)


@pytest.mark.parametrize("host", ["127.0.0.1", "inside-1.test", "proxy-9.test"])
def test_a_proxy_is_not_asked_for_a_private_address(site, host):
    with running_proxy() as proxy:
        url = proxy.url.replace("127.0.0.9", "proxy-9.test")
        result = fetch_one(named(site, host), proxy=url, allow_networks=())
    assert (verdict(result), proxy.log) == (("denied", "private_address"), [])


def test_a_private_proxy_resolves_names_that_we_cannot(site):
    with running_proxy() as proxy:
        url = proxy.url.replace("127.0.0.9", "proxy-9.test")
        assert fetch_one(named(site, "unknown.test"), proxy=url, allow_networks=()).visit.outcome == "ok"


def test_a_proxys_refusal_or_absence_is_not_taken_for_the_sites_answer(site, secure_site):
    with running_proxy(PROXY_LOGIN) as proxy:
        refused = fetch(lease(site.url("/0"), secure_site.url("/0")), proxy=proxy.url)
    absent = fetch_one(site.url("/0"), proxy=proxy.url)
    assert {verdict(result) for result in [*refused, absent]} == {("failed", "robots_unreachable")}
    assert all("the proxy answered HTTP 407" in result.visit.detail for result in refused)
    assert "cannot connect to the proxy" in absent.visit.detail
