"""The targets, and whether saved results meet them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from loadtest.compare.results import CUT_OFF_SECONDS, Results
from loadtest.harness.cluster import TICKWHEEL
from loadtest.harness.output import verdict
from loadtest.peers.settings import BULLMQ, FLOW_PEERS, PEERS, PYTHON_FLOW_PEERS, PYTHON_PEERS

# Tickwheel keeps up if its last job starts within this long of its due time.
_KEEPING_UP_MS = 1000


class Figure(NamedTuple):
    work: str
    name: str


class Rival(NamedTuple):
    """The best figure among some systems."""

    systems: Sequence[str]
    figure: Figure
    label: str | None = None


class Fixed(NamedTuple):
    label: str
    value: float


@dataclass(frozen=True)
class Target:
    label: str
    figure: Figure
    against: Rival | Fixed
    # These bound our figure divided by the other. A target gives one of them.
    at_least: float = 0
    at_most: float = math.inf
    must_keep_up: bool = False

    @property
    def bound(self) -> str:
        bound = f"{self.at_least:g} or more" if self.at_least else f"{self.at_most:.3g} or less"
        return f"keeps up, and {bound}" if self.must_keep_up else bound


class Judgement(NamedTuple):
    ours: float | None
    rival: str
    theirs: float | None
    ratio: float | None
    verdict: str


_BURST, _SUBMITS = Figure("burst", "starts_per_second"), Figure("burst", "submits_per_second")
_BYTES, _P99_1K, _P99_5K = Figure("burst", "redis_bytes"), Figure("1k", "p99_ms"), Figure("5k", "p99_ms")
_PRIORITIES = Figure("priorities", "starts_per_second")
_FAN, _CHAINS = Figure("fan", "starts_per_second"), Figure("chains", "starts_per_second")
_LINK = Figure("link", "link_ms")
_STOCK, _HOT = Figure("stock-burst", "starts_per_second"), Figure("hot", "starts_per_second")
_NOW = Figure("now", "median_ms")
_AT_ONCE = "80,000 due at one instant: starts a second"

TARGETS = [
    Target(_AT_ONCE, _BURST, Rival([BULLMQ], _BURST), at_least=4),
    Target("The same with 500 slots, a new broker and stock compression", _STOCK, Rival([BULLMQ], _STOCK), at_least=4),
    Target(_AT_ONCE, _BURST, Rival(PYTHON_PEERS, _BURST), at_least=8),
    Target("The burst on five priorities: starts a second", _PRIORITIES, Rival([BULLMQ], _PRIORITIES), at_least=2),
    Target("1,000 due a second: 99th-percentile lateness, ms", _P99_1K, Rival(list(PEERS), _P99_1K), at_most=0.15),
    Target("5,000 due a second: 99th-percentile lateness, ms", _P99_5K, Rival(list(PEERS), _P99_5K), at_most=0.07),
    Target(
        "15,000 due a second for 30 s: 99th-percentile lateness, ms",
        Figure("15k", "p99_ms"),
        Rival([BULLMQ], _P99_5K, "BullMQ at 5,000"),
        at_most=0.5,
        must_keep_up=True,
    ),
    Target("A job for now: median from submit to start, ms", _NOW, Rival(["Celery"], _NOW), at_most=1.25),
    Target(
        "The same on the Kafka intake: ms more than over HTTP",
        Figure("intake", "extra_ms"),
        Fixed("the limit", 10),
        at_most=1,
    ),
    Target("One busy `ordered` key: starts a second", _HOT, Rival([BULLMQ], _HOT), at_least=1),
    Target(
        "The burst on 1,000 `ordered` keys: starts a second",
        Figure("ordered", "starts_per_second"),
        Rival([TICKWHEEL], _BURST, "the plain burst"),
        at_least=0.5,
    ),
    Target(
        "The burst with `def` handlers: starts a second",
        Figure("def", "starts_per_second"),
        Rival([BULLMQ], _BURST),
        at_least=1.5,
    ),
    Target(
        "Handlers that await 50 ms, in 500 slots: jobs a second",
        Figure("await", "starts_per_second"),
        Fixed("what the slots allow", 10_000),
        at_least=0.85,
    ),
    Target("`submit_many`: jobs a second", _SUBMITS, Rival([BULLMQ], _SUBMITS, "BullMQ's `addBulk`"), at_least=2),
    Target(
        "Single submits on 64 connections, a second",
        Figure("singles", "submits_per_second"),
        Rival([TICKWHEEL], Figure("singles", "live_per_second"), "`/health/live`"),
        at_least=0.4,
    ),
    Target(
        "The same, each with an `Idempotency-Key`, as `Client.submit` sends",
        Figure("repeatable", "submits_per_second"),
        Rival([TICKWHEEL], Figure("repeatable", "live_per_second"), "`/health/live`"),
        at_least=0.4,
    ),
    Target("One fan-out of 10,000 with its join: jobs a second", _FAN, Rival(list(FLOW_PEERS), _FAN), at_least=2),
    Target("5,000 chains of three: jobs a second", _CHAINS, Rival(list(FLOW_PEERS), _CHAINS), at_least=2),
    Target("One chain of 100: ms for a link", _LINK, Rival(PYTHON_FLOW_PEERS, _LINK), at_most=1),
    Target(
        "50,000 sleeping jobs that wake at one instant: starts a second",
        Figure("sleep", "starts_per_second"),
        Rival([TICKWHEEL], Figure("sleep", "plain_per_second"), "the plain burst"),
        at_least=0.5,
    ),
    Target("Redis bytes for a waiting job", _BYTES, Rival([BULLMQ], _BYTES), at_most=0.7),
    Target("The three services when idle: % of a core", Figure("idle", "percent"), Fixed("the limit", 3), at_most=1),
]


def judge(target: Target, results: Results) -> Judgement:
    work = target.figure.work
    ours = results.median(work, TICKWHEEL, target.figure.name)
    rival, theirs, absent = _best_rival(target, results)
    # All that is known of a peer that cannot keep up is that it is later than the cut-off.
    divisor = CUT_OFF_SECONDS * 1000 if theirs == math.inf else theirs
    ratio = None if ours is None or not divisor else ours / divisor
    # A median of the runs that went well must not hide one that lost a job.
    if any(run.error for run in results.of(work, TICKWHEEL)):
        return Judgement(ours, rival, theirs, ratio, f"{verdict(False)}: a run failed")
    if ratio is None:
        return Judgement(ours, rival, theirs, ratio, "not measured")
    if target.must_keep_up and (results.median(work, TICKWHEEL, "behind_ms") or 0) > _KEEPING_UP_MS:
        return Judgement(ours, rival, theirs, ratio, f"{verdict(False)}: fell behind")
    words = verdict(ratio >= target.at_least if target.at_least else ratio <= target.at_most)
    return Judgement(ours, rival, theirs, ratio, f"{words}, without {', '.join(absent)}" if absent else words)


def _best_rival(target: Target, results: Results) -> tuple[str, float | None, list[str]]:
    """Return the best rival's name and figure, and the systems that have no figure."""
    against = target.against
    if isinstance(against, Fixed):
        return against.label, against.value, []
    medians = {system: results.median(against.figure.work, system, against.figure.name) for system in against.systems}
    known = {system: value for system, value in medians.items() if value is not None}
    if not known:
        return against.label or " or ".join(against.systems), None, []
    best = (max if target.at_least else min)(known, key=known.__getitem__)
    return against.label or best, known[best], [system for system in medians if system not in known]
