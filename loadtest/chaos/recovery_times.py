"""Timing the recovery from one fault at a time, with every setting at its default."""

import itertools
import time
from collections.abc import Callable
from typing import NamedTuple

from loadtest.chaos.ledger import Started, now
from loadtest.chaos.mix import order
from loadtest.chaos.scene import Scene
from loadtest.chaos.waiting import wait_for

_TRIES = 2
_JOBS_A_SECOND = 200


class Timing(NamedTuple):
    what: str
    target_seconds: float
    seconds: float


def measure_targets(scene: Scene) -> list[Timing]:
    """Return the worst of a few tries. An executor is killed only once, because its lease makes that slow."""
    shards = max(_after_calm(scene, _kill_dispatcher) for _ in range(_TRIES))
    resumed = max(_after_calm(scene, _kill_redis) for _ in range(_TRIES))
    scene.wait_until_kafka_delivers()
    running, waiting = _kill_executor(scene)
    return [
        Timing("A killed dispatcher's shards have a new owner", 5, shards),
        Timing("A killed executor's running jobs have all restarted", 32, running),
        Timing("A killed executor's waiting jobs start, at worst this late", 2, waiting),
        Timing("Redis is back, and all that fell due meanwhile has started", 3, resumed),
    ]


def _after_calm(scene: Scene, measure: Callable[[Scene], float]) -> float:
    scene.services.wait_until_ready()
    wait_for(lambda: None not in (owners := _owners(scene)) and len(owners) == 2, "the dispatchers to share the shards")
    return measure(scene)


def _kill_dispatcher(scene: Scene) -> float:
    victim, before = scene.victim("dispatcher"), _owners(scene)
    survivor = {owner for owner in before if f"-{victim.child.pid}-" not in str(owner)}
    killed_at = now()
    victim.kill()
    wait_for(lambda: _owners(scene) == survivor, "the shards to move")
    seconds = now() - killed_at
    victim.start()
    return seconds


def _kill_redis(scene: Scene) -> float:
    ids = {id for delay in (0.5, 1.5, 2.5, 3.5) for id in scene.submit_to_each_shard(delay=delay)}
    scene.servers.redis.kill()
    # This is long enough for the dispatchers' leases on their shards to run out.
    time.sleep(4)
    scene.servers.redis.start()
    back_at = now()
    return max(start.at for start in _wait_for_starts(scene, ids)) - back_at


def _kill_executor(scene: Scene) -> tuple[float, float]:
    """Kill an executor just after its claims, when their leases have longest to run."""
    victim, numbers = scene.victim("executor"), scene.producer.numbers
    # These jobs go on falling due until after Kafka has given the victim's partitions to the other executor.
    stream = [order("delayed", next(numbers), delay=1 + place / _JOBS_A_SECOND) for place in range(10 * _JOBS_A_SECOND)]
    dues = dict(zip(scene.producer.submit(stream), (each.note.due for each in stream), strict=True))
    time.sleep(1)
    long_jobs = scene.producer.submit([order("long", each, seconds=600) for each in itertools.islice(numbers, 32)])
    running = {each.job_id for each in _wait_for_starts(scene, set(long_jobs)) if each.pid == victim.child.pid}
    killed_at = now()
    victim.kill()
    time.sleep(10)
    restarted_at = max(start.at for start in _wait_for_starts(scene, running, attempt=2))
    # Only first attempts after the kill count, because a job that the victim had claimed was no longer waiting.
    firsts = [each for each in _wait_for_starts(scene, set(dues)) if each.attempt == 1 and each.at > killed_at]
    return restarted_at - killed_at, max(start.at - dues[start.job_id] for start in firsts)


def _wait_for_starts(scene: Scene, ids: set[str], attempt: int = 1) -> list[Started]:
    def starts() -> list[Started]:
        return [each for each in scene.notes().of(Started) if each.job_id in ids and each.attempt >= attempt]

    wait_for(lambda: {start.job_id for start in starts()} == ids, "jobs to start")
    return starts()


def _owners(scene: Scene) -> set[str | None]:
    return {shard["dispatcher"] for shard in scene.api.get("/cluster")["shards"]}
