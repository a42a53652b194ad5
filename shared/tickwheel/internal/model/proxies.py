"""Which proxy the environment names for a URL.

httpx would decide this itself, but it takes an IPv4 range in NO_PROXY for one address, and fails on an IPv6 range.
"""

from contextlib import suppress
from ipaddress import ip_address, ip_network
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies

import httpx


def http_options(url: str) -> dict[str, Any]:
    """Return the arguments for an httpx client that will be sent only to this URL's host."""
    return {"proxy": proxy_for(url), "trust_env": False, "verify": httpx.create_ssl_context()}


def proxy_for(url: str) -> str | None:
    """Loopback never has one: a proxy could not reach it, and would see the request."""
    target, proxies = httpx.URL(url), getproxies()
    exempt = ["localhost", "127.0.0.0/8", "::1", *proxies.get("no", "").lower().replace(",", " ").split()]
    proxy = proxies.get(target.scheme) or proxies.get("all")
    if not proxy or any(_covers(entry, target) for entry in exempt):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _covers(entry: str, target: httpx.URL) -> bool:
    """Return whether an entry of NO_PROXY names the target. One that cannot be read names nothing."""
    with suppress(ValueError):
        network = ip_network(entry.replace("[", "").replace("]", "") if "]:" not in entry else "", strict=False)
        return ip_address(target.host) in network
    with suppress(ValueError):
        parts, port = urlsplit(entry if "://" in entry else f"all://{entry}"), {"http": 80, "https": 443}[target.scheme]
        if parts.scheme in ("all", target.scheme) and parts.port in (None, target.port or port) and parts.hostname:
            name = parts.hostname.removeprefix("*")
            # With a dot before it, a name stands for its subdomains only.
            suffix = name if name.startswith(".") else f".{name}"
            hosts = (target.host, target.raw_host.decode())
            return not name or any(host == name or host.endswith(suffix) for host in hosts)
    return False
