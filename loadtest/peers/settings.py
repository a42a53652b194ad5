"""Each peer's best known settings on two cores."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any


@dataclass(frozen=True)
class Setup:
    tuning: Mapping[str, Any]
    workers: int = 1
    warm_up_jobs: int = 10_000


@dataclass(frozen=True)
class PeerSettings:
    usual: Setup
    # The slower peers get a smaller burst, which lasts them about as long.
    burst_jobs: int
    guessed_submit_rate: int
    # These settings give the worker one slot. No peer has ordered keys, and that is the nearest thing.
    one_slot: Mapping[str, Any]
    # This has the tunings that are better for some work, by the name of that work.
    better: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    tolerance_ms: float = 0

    def setup_for(self, work: str) -> Setup:
        if work == "hot":
            return Setup({**self.usual.tuning, **self.one_slot}, warm_up_jobs=100)
        return replace(self.usual, tuning={**self.usual.tuning, **self.better.get(work, {})})


@dataclass(frozen=True)
class FlowSizes:
    # This counts the join with its parts.
    fan_jobs: int
    chains: int


@dataclass(frozen=True)
class FlowPeerSettings:
    usual: Setup
    sizes: FlowSizes
    # This has the setups that are better for some work, by the name of that work.
    better: Mapping[str, Setup] = field(default_factory=dict)

    def setup_for(self, work: str) -> Setup:
        return self.better.get(work, self.usual)


BULLMQ, DBOS, TEMPORAL = "BullMQ", "DBOS", "Temporal"
PEERS = {
    BULLMQ: PeerSettings(
        Setup({"concurrency": 10}),
        burst_jobs=80_000,
        guessed_submit_rate=9000,
        one_slot={"concurrency": 1},
        better={
            **{work: {"concurrency": 500} for work in ("burst", "stock-burst", "priorities", "sustained")},
            "5k": {"concurrency": 30},
        },
        # Node's high-resolution clock drifts a little from the wall clock.
        tolerance_ms=5,
    ),
    "Celery": PeerSettings(
        Setup({"pool": "threads", "concurrency": 4, "prefetch-multiplier": 64}, workers=2, warm_up_jobs=1000),
        burst_jobs=20_000,
        guessed_submit_rate=1200,
        one_slot={"concurrency": 1},
    ),
    "Dramatiq": PeerSettings(
        Setup(
            {"threads": 2, "queue_prefetch": 1000, "delay_queue_prefetch": 100_000, "worker_timeout": 10},
            workers=2,
            warm_up_jobs=1000,
        ),
        burst_jobs=16_000,
        guessed_submit_rate=3000,
        one_slot={"threads": 1},
        better={"burst": {"worker_timeout": 100}},
    ),
    "Docket": PeerSettings(
        Setup({"concurrency": 64, "poll_ms": 10}, workers=2, warm_up_jobs=1000),
        burst_jobs=18_000,
        guessed_submit_rate=5000,
        one_slot={"concurrency": 1},
    ),
    "SAQ": PeerSettings(
        Setup({"concurrency": 32, "dequeue_timeout": 1}, workers=2, warm_up_jobs=1000),
        burst_jobs=14_000,
        guessed_submit_rate=4000,
        one_slot={"concurrency": 1},
    ),
}
PYTHON_PEERS = [name for name in PEERS if name != BULLMQ]

FULL_SIZES = FlowSizes(fan_jobs=10_000, chains=5000)
FLOW_PEERS = {
    BULLMQ: FlowPeerSettings(
        Setup({"concurrency": 500}, warm_up_jobs=6000),
        FULL_SIZES,
        better={"link": Setup({"concurrency": 1}, warm_up_jobs=3000)},
    ),
    "Celery": FlowPeerSettings(
        Setup({"pool": "solo", "prefetch-multiplier": 256}, workers=2, warm_up_jobs=600),
        FlowSizes(fan_jobs=4000, chains=1500),
    ),
    # Its submitter runs the workflows, so it has no separate worker.
    DBOS: FlowPeerSettings(Setup({}, workers=0, warm_up_jobs=300), FlowSizes(fan_jobs=2000, chains=500)),
    TEMPORAL: FlowPeerSettings(
        Setup({"max_concurrent_activities": 1000, "max_concurrent_activity_task_polls": 16}, warm_up_jobs=120),
        # A workflow may have at most 2,000 activities pending.
        FlowSizes(fan_jobs=500, chains=150),
    ),
}
PYTHON_FLOW_PEERS = [name for name in FLOW_PEERS if name != BULLMQ]
