"""Reaching Redis, whether it is one server, a Sentinel group or a Cluster."""

import re
from typing import Any
from urllib.parse import urlsplit

from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.cluster import ClusterNode, RedisCluster
from redis.asyncio.connection import parse_url
from redis.asyncio.retry import Retry
from redis.asyncio.sentinel import Sentinel
from redis.backoff import NoBackoff
from redis.maint_notifications import MaintNotificationsConfig

from tickwheel.errors import SetupError

MOST_CONNECTIONS = 64
TIMEOUT_SECONDS = 3.0
_FORMS = "redis://, rediss://, redis+cluster://host:port,host:port or redis+sentinel://host:port,host:port/service"

REDIS_ERRORS = (exceptions.RedisError, exceptions.RedisClusterException, OSError)
RedisClient = Redis | RedisCluster


def connect(url: str) -> RedisClient:
    """Make a client, which connects on first use."""
    if not url:
        raise SetupError("set TICKWHEEL_REDIS_URL, or run `tickwheel up`, which starts a Redis of its own")
    try:
        return _connect(url)
    except (ValueError, TypeError):
        # Neither the URL nor the parser's message is shown, since either may hold the password.
        raise SetupError(
            f"TICKWHEEL_REDIS_URL cannot be read; use {_FORMS}, and percent-encode any / ? # or @ in a password"
        ) from None


def address(url: str) -> str:
    """Return the servers that a URL names, without its credentials."""
    if re.search(r"[?#].*@", url):
        return "(an unreadable URL)"  # the password may be on either side of that @
    return url.rpartition("@")[2].rpartition("://")[2].partition("?")[0]


def connect_to(url: str, server: str | None = None) -> Redis:
    """Make a client of one server. `server` is a HOST:PORT to use in place of the URL's seeds or sentinels."""
    options = _options()
    if server is not None:
        parts, (host, _, port) = urlsplit(url), server.rpartition(":")
        database = parts.path.strip("/").partition("/")[2]
        url = f"{parts.scheme.partition('+')[0]}://{parts.netloc.rpartition('@')[0]}@host/{database}?{parts.query}"
        options |= parse_url(url) | {"host": host, "port": int(port)}
        options = {name: value for name, value in options.items() if not name.startswith("sentinel_")}
    else:
        options |= parse_url(url)
    pool = BlockingConnectionPool(**{"max_connections": MOST_CONNECTIONS, "timeout": TIMEOUT_SECONDS, **options})
    pool.connection_class(**pool.connection_kwargs)  # refuses an unknown option now rather than on first use
    return Redis.from_pool(pool)


def _options() -> dict[str, Any]:
    return {
        # A silent re-send could run a script twice and hide the first reply; callers repeat what is safe to repeat.
        "retry": Retry(NoBackoff(), 0),
        "protocol": 2,
        "socket_timeout": TIMEOUT_SECONDS,
        "socket_connect_timeout": TIMEOUT_SECONDS / 2,
        "socket_read_size": 256 * 1024,
    }


def _connect(url: str) -> RedisClient:
    parts = urlsplit(url)
    scheme, _, topology = parts.scheme.partition("+")
    if scheme not in ("redis", "rediss") or topology not in ("", "cluster", "sentinel") or parts.fragment:
        raise ValueError
    # redis-py would take part of such a password for the host, and name it in every error.
    if "@" in parts.path + parts.query:
        raise ValueError
    # It would also use database 0 for any path that it cannot read. A Cluster has no other.
    if topology != "sentinel" and not re.fullmatch(r"/?0?" if topology else r"/?[0-9]*", parts.path):
        raise ValueError
    if not topology:
        return connect_to(url)

    options = _options()
    credentials, _, hosts = parts.netloc.rpartition("@")
    nodes = [urlsplit(f"//{host}") for host in hosts.split(",")]
    options.update(parse_url(f"{scheme}://{credentials}@host?{parts.query}"))
    del options["host"]
    options["ssl"] = options.pop("connection_class", None) is not None
    connect_to(url, "host:1")  # refuses an unknown option now rather than on first use
    if topology == "cluster":
        return RedisCluster(
            startup_nodes=[ClusterNode(node.hostname or "", node.port or 6379) for node in nodes],
            dynamic_startup_nodes=False,
            require_full_coverage=False,
            max_connections=MOST_CONNECTIONS * 4,
            maint_notifications_config=MaintNotificationsConfig(enabled=False),
            **options,
        )

    service, _, database = parts.path.strip("/").partition("/")
    if not service:
        raise ValueError
    sentinel_options = {name: value for name, value in options.items() if name not in ("username", "password")}
    for name in ("username", "password"):
        sentinel_options.pop(f"sentinel_{name}", None)
        sentinel_options[name] = options.pop(f"sentinel_{name}", None)
    sentinel_options.update(socket_timeout=0.5, socket_connect_timeout=0.5)
    sentinel = Sentinel([(node.hostname or "", node.port or 26379) for node in nodes], sentinel_kwargs=sentinel_options)
    primary: Redis = sentinel.master_for(
        service, db=int(database or 0), max_connections=MOST_CONNECTIONS * 4, **options
    )
    return primary
