"""Faults of connections, made by the proxies that they pass through."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from loadtest.chaos.proxy import Proxy
from loadtest.chaos.scene import Scene

Link = Callable[[Scene], list[Proxy]]


def to_redis(scene: Scene) -> list[Proxy]:
    """Return the Redis proxies of some of the services, or of all."""
    proxies = [service.redis_proxy for service in scene.services.all if service.redis_proxy]
    return scene.rng.sample(proxies, scene.rng.randint(len(proxies) // 2, len(proxies)))


def to_kafka(scene: Scene) -> list[Proxy]:
    return [scene.servers.kafka_proxy] if scene.servers.kafka_proxy else []


def to_planners(scene: Scene) -> list[Proxy]:
    return scene.http_proxies


def cut(link: Link, scene: Scene) -> None:
    proxies = link(scene)
    for _ in range(5):
        for proxy in proxies:
            proxy.cut()
        time.sleep(0.1)


def delay(link: Link, scene: Scene) -> None:
    with _for_a_while(link, scene, 2) as proxies:
        for proxy in proxies:
            proxy.delay_seconds = scene.rng.uniform(0.05, 0.5)


def black_hole(link: Link, scene: Scene) -> None:
    with _for_a_while(link, scene, 5 if link is to_redis else 2.5) as proxies:
        for proxy in proxies:
            proxy.black_hole()


def lose_replies(link: Link, scene: Scene) -> None:
    with _for_a_while(link, scene, 2) as proxies:
        for proxy in proxies:
            proxy.swallows_replies = True


@contextmanager
def _for_a_while(link: Link, scene: Scene, longest: float) -> Iterator[list[Proxy]]:
    yield (proxies := link(scene))
    scene.hold(longest)
    for proxy in proxies:
        proxy.heal()
