"""The kinds of work that are measured. `scale` shrinks each, for a trial."""

import asyncio
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

import httpx
import orjson

from loadtest.compare.flow_workloads import fan_out, long_chain, short_chains, sleepers
from loadtest.compare.hammer import hammer, request
from loadtest.compare.results import CUT_OFF_SECONDS, Outcome
from loadtest.compare.sustained import highest_sustained_rate
from loadtest.harness.checks import BrokenRun
from loadtest.harness.cluster import SERVICES, Tickwheel, jobs
from loadtest.harness.starts import Timings
from loadtest.harness.system import Load, Run, System
from loadtest.peers.settings import BULLMQ, FLOW_PEERS, PEERS

_BURST_JOBS = 80_000


@dataclass(frozen=True)
class Work:
    measure: Callable[[System, float], Outcome]
    # This is Tickwheel's concurrency. A peer's is in its settings.
    concurrency: int
    peers: Collection[str] = ()
    # For steady work, this many jobs fall due each second.
    rate: int | None = None
    has_workflows: bool = False
    # If this is true, Tickwheel gets a broker that has just started.
    has_new_broker: bool = False
    # Work that takes minutes is done in the first run only.
    is_done_once: bool = False


def _burst(system: System, scale: float, type: str = "noop", keys: int = 0, priorities: int = 0) -> Outcome:
    count = PEERS[system.name].burst_jobs if system.name in PEERS else _BURST_JOBS
    run = system.run(Load(round(count * scale), type=type, keys=keys, priorities=priorities))
    figures = {
        "starts_per_second": run.timings.starts_per_second,
        "submits_per_second": run.submits_per_second,
        "redis_bytes": run.redis_bytes_per_job,
    }
    return Outcome(figures | _cpu(run), run.timings.faults)


def _burst_on_stock_servers(system: System, scale: float) -> Outcome:
    system.redis.command("CONFIG", "SET", "rdbcompression", "yes")
    return _burst(system, scale)


def _steady(system: System, scale: float, rate: int, seconds: int) -> Outcome:
    run = system.run(Load(round(rate * seconds * scale), per_second=rate), _cut_off_seconds(system))
    if run.timings.unstarted:
        return Outcome(faults=run.timings.faults, cut_off=_left_behind(run.timings))
    behind_ms = (run.timings.seconds - seconds * scale) * 1000
    return Outcome(_lateness(run.timings) | {"behind_ms": behind_ms} | _cpu(run), run.timings.faults)


def _steady_without_rewrites(system: System, scale: float, rate: int, seconds: int) -> Outcome:
    """Show how much lateness is due to Redis rewriting its append-only file on the same cores. This has no target."""
    system.redis.command("CONFIG", "SET", "auto-aof-rewrite-percentage", 0)
    return _steady(system, scale, rate, seconds)


def _now(system: System, scale: float) -> Outcome:
    timings = system.run_now(Load(max(10, round(300 * scale)), per_second=100))
    return Outcome(_lateness(timings), timings.faults)


def _intake(system: System, scale: float) -> Outcome:
    assert isinstance(system, Tickwheel)
    load = Load(max(10, round(300 * scale)), per_second=100)
    checker, numbers = system.expect_jobs(load)
    asyncio.run(system.publish_singly(numbers, load.gap_ms))
    figures = _lateness(system.starts.take(checker))
    return Outcome(figures | {"extra_ms": figures["median_ms"] - system.run_now(load).percentile(0.5)})


def _hot_key(system: System, scale: float) -> Outcome:
    timings = system.run(Load(max(10, round(2000 * scale)), keys=1), _cut_off_seconds(system)).timings
    cut_off = _left_behind(timings) if timings.unstarted else None
    return Outcome({"starts_per_second": timings.starts_per_second}, timings.faults, cut_off)


def _awaiting(system: System, scale: float) -> Outcome:
    count = round(50_000 * scale)
    timings = system.run(Load(count, type="await-50-ms")).timings
    # The last jobs hold their slots for 50 ms after they start.
    return Outcome({"starts_per_second": count / (timings.seconds + 0.05)})


def _idle(system: System, scale: float) -> Outcome:
    assert isinstance(system, Tickwheel)
    shares = system.idle_shares(max(1, 10 * scale))
    figures = {f"percent.{name}": share * 100 for name, share in shares.items()}
    return Outcome({"percent": sum(shares[name] for name in SERVICES) * 100} | figures)


def _single_submits(system: System, scale: float, is_repeatable: bool = False) -> Outcome:
    assert isinstance(system, Tickwheel)
    port = httpx.URL(system.url).port
    assert port is not None
    [job] = jobs(Load(1), range(1), round((time.time() + 3600) * 1000))
    post = request("POST", "/api/v1/jobs", system.api_key, orjson.dumps(job), is_repeatable)
    submit = partial(hammer, port, post, 201, 64)
    live = partial(hammer, port, request("GET", "/health/live"), 200, 64)
    waiting = system.count_jobs("scheduled")
    live(0.2)
    accepted = submit(0.2).answers
    lives, submits, planner_seconds = [], [], 0.0
    for _ in range(3):  # the two take turns, so that both meet the same machine load
        lives.append(live(max(0.2, scale)))
        planner_seconds -= system.cpu_seconds()["planner"]
        submits.append(submit(max(0.2, scale)))
        planner_seconds += system.cpu_seconds()["planner"]
    measured = sum(turn.answers for turn in submits)
    if (stored := system.count_jobs("scheduled") - waiting) != accepted + measured:
        raise BrokenRun(f"{accepted + measured:,} jobs were accepted, but {stored:,} are stored")
    return Outcome(
        {
            "submits_per_second": measured / sum(turn.seconds for turn in submits),
            "live_per_second": sum(turn.answers for turn in lives) / sum(turn.seconds for turn in lives),
            "generator_cores": max(turn.own_cpu_seconds / turn.seconds for turn in lives + submits),
            "storing_us.planner": planner_seconds / measured * 1e6,
        }
    )


def _cut_off_seconds(system: System) -> float | None:
    """Tickwheel is never cut off, so every one of its jobs is accounted for."""
    return CUT_OFF_SECONDS if system.name in PEERS else None


def _left_behind(timings: Timings) -> str:
    return f"{timings.unstarted:,} jobs had not started {CUT_OFF_SECONDS} s after the last was due"


def _lateness(timings: Timings) -> dict[str, float]:
    return {"median_ms": timings.percentile(0.5), "p99_ms": timings.percentile(0.99), "worst_ms": timings.percentile(1)}


def _cpu(run: Run) -> dict[str, float]:
    phases = {"storing": run.storing_us, "running": run.running_us}
    return {f"{phase}_us.{name}": us for phase, used in phases.items() for name, us in used.items()}


def _steady_work(rate: int, seconds: int, concurrency: int, peers: Collection[str] = ()) -> Work:
    return Work(partial(_steady, rate=rate, seconds=seconds), concurrency, peers, rate)


# The works run in this order. Neighbours with the same settings share one start of a system.
WORKS = {
    "burst": Work(_burst, 1000, PEERS),
    "priorities": Work(partial(_burst, priorities=5), 1000, [BULLMQ]),
    "ordered": Work(partial(_burst, keys=1000), 1000),
    "def": Work(partial(_burst, type="plain-def"), 1000),
    "sleep": Work(partial(sleepers, burst_jobs=_BURST_JOBS), 1000),
    "fan": Work(fan_out, 1000, FLOW_PEERS, has_workflows=True),
    "chains": Work(short_chains, 1000, FLOW_PEERS, has_workflows=True),
    "link": Work(long_chain, 1000, FLOW_PEERS, has_workflows=True),
    "stock-burst": Work(_burst_on_stock_servers, 500, [BULLMQ], has_new_broker=True),
    "idle": Work(_idle, 500),
    "now": Work(_now, 500, PEERS),
    "intake": Work(_intake, 500),
    "1k": _steady_work(1000, 10, 500, PEERS),
    "5k": _steady_work(5000, 10, 500, PEERS),
    "hot": Work(_hot_key, 500, PEERS),
    "await": Work(_awaiting, 500),
    "singles": Work(_single_submits, 500),
    "repeatable": Work(partial(_single_submits, is_repeatable=True), 500),
    "15k": _steady_work(15_000, 30, 1000),
    "15k-no-rewrite": Work(partial(_steady_without_rewrites, rate=15_000, seconds=30), 1000),
    "sustained": Work(highest_sustained_rate, 1000, [BULLMQ], is_done_once=True),
}
