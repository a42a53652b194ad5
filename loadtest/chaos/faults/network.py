"""Faults of connections, made by the proxies that they pass through."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from loadtest.chaos.deployment import Deployment
from loadtest.chaos.mix import key_holder_and_next
from loadtest.chaos.proxy import Proxy
from loadtest.chaos.service import Service
from loadtest.chaos.waiting import wait_for

Link = Callable[[Deployment], list[Proxy]]


def to_redis(deployment: Deployment) -> list[Proxy]:
    """Return the Redis proxies of some of the services, or of all."""
    proxies = [service.redis_proxy for service in deployment.services.all if service.redis_proxy]
    return deployment.rng.sample(proxies, deployment.rng.randint(len(proxies) // 2, len(proxies)))


def to_kafka(deployment: Deployment) -> list[Proxy]:
    return [deployment.servers.kafka_proxy] if deployment.servers.kafka_proxy else []


def to_planners(deployment: Deployment) -> list[Proxy]:
    return deployment.http_proxies


def cut(link: Link, deployment: Deployment) -> None:
    proxies = link(deployment)
    for _ in range(5):
        for proxy in proxies:
            proxy.cut()
        time.sleep(0.1)


def delay(link: Link, deployment: Deployment) -> None:
    with _for_a_while(link, deployment, 2) as proxies:
        for proxy in proxies:
            proxy.delay_seconds = deployment.rng.uniform(0.05, 0.5)


def black_hole(link: Link, deployment: Deployment) -> None:
    with _for_a_while(link, deployment, 5 if link is to_redis else 2.5) as proxies:
        for proxy in proxies:
            proxy.black_hole()


def lose_replies(link: Link, deployment: Deployment) -> None:
    with _for_a_while(link, deployment, 2) as proxies:
        for proxy in proxies:
            proxy.swallows_replies = True


def cut_off_executor(deployment: Deployment) -> None:
    """Keep an executor from Redis until its jobs with no key have been handed on."""
    _cut_off(deployment, deployment.victim("executor"), deployment.timers.past_keyless_lease + 4)


def cut_off_key_holder(deployment: Deployment) -> None:
    """Keep an executor from Redis for longer than any lease, while it holds a key in a thread that will not stop."""
    deployment.services.wait_until_ready()
    seconds, numbers = deployment.timers.past_keyed_lease, deployment.producer.numbers
    jobs = key_holder_and_next("thread", (next(numbers), next(numbers)), seconds=seconds + 2, ignores_stop=True)
    path = f"/jobs/{deployment.producer.submit(jobs)[0]}"
    wait_for(lambda: deployment.api.get(path)["status"] == "processing", "the key's holder to start")
    worker = deployment.api.get(path)["assigned_worker_id"]
    [victim] = [each for each in deployment.services.of("executor") if f"-{each.child.pid}-" in worker]
    deployment.begin_fault()
    _cut_off(deployment, victim, seconds)


def _cut_off(deployment: Deployment, victim: Service, seconds: float) -> None:
    assert victim.redis_proxy
    with deployment.cut_off([victim]):
        victim.redis_proxy.black_hole()
        pid, deadline = victim.child.pid, time.monotonic() + seconds
        # An executor that exits is started again on a host that can reach Redis.
        while victim.child.pid == pid and time.monotonic() < deadline:
            deployment.sleep(0.1)
        victim.redis_proxy.heal()
    deployment.sleep(deadline - time.monotonic())


@contextmanager
def _for_a_while(link: Link, deployment: Deployment, longest: float) -> Iterator[list[Proxy]]:
    proxies = link(deployment)
    with deployment.cut_off(each for each in deployment.services.of("executor") if each.redis_proxy in proxies):
        yield proxies
        deployment.pause(longest)
        for proxy in proxies:
            proxy.heal()
