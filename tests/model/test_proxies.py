"""Which requests go through the environment's proxy."""

import os

import pytest

from tickwheel import Client
from tickwheel.internal.model.proxies import proxy_for

PROXY = "http://127.0.0.1:9"


@pytest.fixture(autouse=True)
def _only_our_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ALL_PROXY", PROXY.removeprefix("http://"))


@pytest.mark.parametrize(
    ("no_proxy", "direct", "proxied"),
    [
        ("", "127.0.0.2", "10.1.2.3"),
        ("", "[::1]:80", "notlocalhost"),
        ("10.0.0.0/8", "10.1.2.3:8080", "11.0.0.0"),
        ("10.1.2.3/24", "10.1.2.200", "a.example"),
        ("fd00::/8, 192.168.0.0/16", "[fd12::1]", "[fe00::1]"),
        ("[fd00::]/8", "[fd12::1]", "10.0.0.1"),
        ("10.1.2.3", "10.1.2.3", "110.1.2.3"),
        ("[fd00::1]:81", "[fd00::1]:81", "[fd00::1]"),
        ("A.example", "www.a.example", "aa.example"),
        (".a.example", "www.a.example", "a.example"),
        ("*.a.example", "www.a.example", "a.example"),
        ("a.example:80", "a.example", "a.example:81"),
        ("http://a.example,https://b.example", "a.example", "b.example"),
        ("10.0.0.0/99,[,:x,,a.example", "a.example", "10.0.0.1"),
    ],
)
def test_no_proxy_names_hosts_and_ranges(monkeypatch, no_proxy, direct, proxied):
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert (proxy_for(f"http://{direct}/hook"), proxy_for(f"http://{proxied}/hook")) == (None, PROXY)


def test_a_star_turns_the_proxy_off(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "a.example,*")
    assert proxy_for("https://b.example") is None


def test_a_client_can_be_made_with_an_ipv6_range_in_no_proxy(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "fd00::/8")
    with Client("http://a.example", "key") as client:
        assert not client._pool().is_closed
