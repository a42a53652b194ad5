"""Whether memory comes back once jobs have passed retention."""

from collections.abc import Iterator

from loadtest.harness.cluster import SERVICES, Tickwheel
from loadtest.harness.recorder import PAD
from loadtest.harness.starts import wait_for
from tickwheel_cli.local import KafkaCluster

_ROUNDS = 3
_SHORT_RETENTION = {"TICKWHEEL_KEEP_FINISHED_SECONDS": "1", "TICKWHEEL_KEEP_DEAD_LETTERS_SECONDS": "1"}


def memory(kafka: KafkaCluster, scale: float) -> Iterator[str]:
    """Rounds of 200,000 jobs, one in a hundred failing: the memory in use once each has passed retention."""
    with Tickwheel(1000, kafka, _SHORT_RETENTION) as system:
        yield f"at the start: {_megabytes(system)}"
        for number in range(1, _ROUNDS + 1):
            system.client.submit_many(
                {"type": "half-fail", "payload": {"n": int(n % 100 == 0), "pad": PAD}, "max_retries": 0}
                for n in range(round(200_000 * scale))
            )
            wait_for(lambda: system.count_jobs("total") == 0, 300, "the jobs to end and be deleted")
            system.settle()
            yield f"after round {number}: {_megabytes(system)}"


def _megabytes(system: Tickwheel) -> str:
    used = {"redis": system.redis_bytes()} | {name: system.resident_bytes(name) for name in SERVICES}
    return ", ".join(f"{name} {size / 1e6:.0f} MB" for name, size in used.items())
