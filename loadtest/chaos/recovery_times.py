"""Timing the recovery from one fault at a time, with every setting at its default."""

import itertools
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from loadtest.chaos.deployment import Deployment
from loadtest.chaos.ledger import now
from loadtest.chaos.mix import submission
from loadtest.chaos.notes import Started
from loadtest.chaos.service import Service
from loadtest.chaos.waiting import wait_for

_TRIES = 2
_JOBS_A_SECOND = 200
_LONG_JOBS = 20


class Timing(NamedTuple):
    what: str
    target_seconds: float
    seconds: float


def measure_targets(deployment: Deployment) -> list[Timing]:
    """Return the worst of a few tries. An executor is frozen once and killed once."""
    shards = max(_after_calm(deployment, _kill_dispatcher) for _ in range(_TRIES))
    resumed = max(_after_calm(deployment, _kill_redis) for _ in range(_TRIES))
    deployment.wait_until_kafka_delivers()
    frozen = _freeze_executor(deployment)
    deployment.wait_until_kafka_delivers()
    keyless, keyed, waiting = _kill_executor(deployment)
    return [
        Timing("A killed dispatcher's shards have a new owner", 5, shards),
        Timing("A frozen executor's jobs with no key have all restarted", 10, frozen),
        Timing("A killed executor's jobs with no key have all restarted", 2, keyless),
        Timing("A killed executor's keyed jobs have all restarted", 2, keyed),
        Timing("A killed executor's waiting jobs start, at worst this late", 2, waiting),
        Timing("Redis is back, and all that fell due meanwhile has started", 3, resumed),
    ]


def _after_calm(deployment: Deployment, measure: Callable[[Deployment], float]) -> float:
    deployment.services.wait_until_ready()
    wait_for(
        lambda: None not in (owners := _owners(deployment)) and len(owners) == 2, "the dispatchers to share the shards"
    )
    return measure(deployment)


def _kill_dispatcher(deployment: Deployment) -> float:
    victim, before = deployment.victim("dispatcher"), _owners(deployment)
    survivor = {owner for owner in before if f"-{victim.child.pid}-" not in str(owner)}
    killed_at = now()
    victim.kill()
    wait_for(lambda: _owners(deployment) == survivor, "the shards to move")
    seconds = now() - killed_at
    victim.start()
    return seconds


def _kill_redis(deployment: Deployment) -> float:
    ids = {id for delay in (0.5, 1.5, 2.5, 3.5) for id in deployment.submit_to_each_shard(due=now() + delay)}
    deployment.servers.redis.kill()
    # This is long enough for the dispatchers' leases on their shards to run out.
    time.sleep(4)
    deployment.servers.redis.start()
    back_at = now()
    return max(start.at for start in _wait_for_starts(deployment, ids)) - back_at


def _freeze_executor(deployment: Deployment) -> float:
    """Freeze an executor with all its processes just after its claims, when their leases have longest to run."""
    victim = deployment.victim("executor")
    ids = _start_long_jobs(deployment, victim, is_keyed=False)
    frozen_at = now()
    with victim.frozen(with_descendants=True):
        return max(start.at for start in _wait_for_starts(deployment, ids, attempt=2)) - frozen_at


def _kill_executor(deployment: Deployment) -> tuple[float, float, float]:
    """Kill an executor, but not its guard, just after its claims."""
    victim, numbers = deployment.victim("executor"), deployment.producer.numbers
    # These jobs go on falling due until after Kafka has given the victim's partitions to the other executor.
    times = [now() + 2 + place / _JOBS_A_SECOND for place in range(12 * _JOBS_A_SECOND)]
    stream = [submission("delayed", next(numbers), due=due) for due in times]
    dues = dict(zip(deployment.producer.submit(stream), (each.note.due for each in stream), strict=True))
    time.sleep(2)
    running = [_start_long_jobs(deployment, victim, is_keyed) for is_keyed in (False, True)]
    killed_at = now()
    victim.kill()
    time.sleep(10)
    keyless, keyed = (max(start.at for start in _wait_for_starts(deployment, ids, attempt=2)) for ids in running)
    # Only first attempts after the kill count, because a job that the victim had claimed was no longer waiting.
    firsts = [each for each in _wait_for_starts(deployment, set(dues)) if each.attempt == 1 and each.at > killed_at]
    return keyless - killed_at, keyed - killed_at, max(start.at - dues[start.job_id] for start in firsts)


def _start_long_jobs(deployment: Deployment, victim: Service, is_keyed: bool) -> set[str]:
    """Start long jobs, and return those that the victim runs. All fit in the other executor's slots."""
    ids: set[str] = set()

    def fields(name: str) -> dict[str, Any]:
        # An idempotency key spreads the jobs over the shards, as a key does.
        return {"key": name, "overlap": "wait"} if is_keyed else {"idempotency_key": name}

    def has_some() -> bool:
        numbers = itertools.islice(deployment.producer.numbers, _LONG_JOBS)
        jobs = [submission("long", number, seconds=600, **fields(f"long-{number}")) for number in numbers]
        starts = _wait_for_starts(deployment, set(deployment.producer.submit(jobs)))
        ids.update(start.job_id for start in starts if start.pid == victim.child.pid)
        return bool(ids)

    wait_for(has_some, f"{victim.name} to take a long job")
    return ids


def _wait_for_starts(deployment: Deployment, ids: set[str], attempt: int = 1) -> list[Started]:
    def starts() -> list[Started]:
        return [each for each in deployment.notes().of(Started) if each.job_id in ids and each.attempt >= attempt]

    wait_for(lambda: {start.job_id for start in starts()} == ids, "jobs to start")
    return starts()


def _owners(deployment: Deployment) -> set[str | None]:
    return {shard["dispatcher"] for shard in deployment.api.get("/cluster")["shards"]}
