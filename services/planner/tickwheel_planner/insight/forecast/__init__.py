"""The forecast: from coming due times and measured durations, which runs will get in each other's way."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from tickwheel.insights import Finding, Forecast, ForecastRun, ForecastSchedule
from tickwheel.internal.model.fields import as_datetime
from tickwheel.internal.store import Store
from tickwheel.internal.store.queries.surveys import Surveys
from tickwheel.internal.store.schedules.stored_schedule import StoredSchedule
from tickwheel.internal.timing.instants import DAY_MS
from tickwheel_planner.insight import words
from tickwheel_planner.insight.forecast.advice import Adviser
from tickwheel_planner.insight.forecast.clashes import collision_finding, retry_finding
from tickwheel_planner.insight.forecast.herds import find_herds
from tickwheel_planner.insight.forecast.key_plan import Clash, KeyPlan
from tickwheel_planner.insight.forecast.runs import Run, Timeline, fair_share, follow

_MOST_SCHEDULES = 2000
_MOST_CLASHES, _MOST_HERDS = 50, 20
_LISTED_SCHEDULES, _LISTED_RUNS, _LISTED_RUNS_EACH = 100, 5000, 700
# Forecasts are worked out off the event loop, one at a time.
_THREAD = ThreadPoolExecutor(1, "forecast")


async def forecast(store: Store, tenant: str, days: int) -> Forecast:
    surveys = Surveys(store.shards)
    sample = await surveys.active_schedules(list(await store.queues.of_tenant(tenant)), _MOST_SCHEDULES)
    schedules = list((await store.schedules.read(sample.ids, progress=False)).values())
    durations, now_ms = await surveys.durations(sample.ids), int(store.clock.now())
    sampled_share = len(sample.ids) / sample.total if sample.total else 1
    made = await asyncio.get_running_loop().run_in_executor(
        _THREAD, _work_out, schedules, durations, now_ms, now_ms + days * DAY_MS, sampled_share
    )
    if len(sample.ids) < sample.total:
        made.left_out.insert(
            0,
            f"Only a sample of {len(sample.ids):,} of the {sample.total:,} active schedules was looked at, "
            "so herds are larger than they appear, and collisions with the others are not seen.",
        )
    return made


def _work_out(
    schedules: list[StoredSchedule], durations: dict[str, list[int]], from_ms: int, until_ms: int, sampled_share: float
) -> Forecast:
    timelines = follow(schedules, durations, from_ms, until_ms)
    plans = _plans_by_key(timelines)
    collisions = _by_pair(clash for plan in plans.values() for clash in plan.collisions())
    # Retry clashes are not reported between two schedules that collide anyway.
    colliding = {frozenset(pair) for pair in collisions}
    retries = _by_pair(
        clash
        for timeline in timelines
        if timeline.takes_key
        for clash in plans[timeline.key].retry_clashes(timeline)
        if frozenset((timeline, clash.other.timeline)) not in colliding
    )
    herds, herd_count = find_herds(timelines, _MOST_HERDS, sampled_share)
    told = [
        (describe, clashes)
        for describe, found in ((collision_finding, collisions), (retry_finding, retries))
        for clashes in list(found.values())[:_MOST_CLASHES]
    ]
    adviser = Adviser(plans, [clashes[0] for _, clashes in told], from_ms, sampled_share < 1)
    findings = [describe(clashes, adviser) for describe, clashes in told] + herds

    listed = _worth_listing(timelines, findings)
    each = min(_LISTED_RUNS_EACH, fair_share([len(timeline.starts) for timeline in listed], _LISTED_RUNS))
    colliders = {clash.run for clashes in collisions.values() for clash in clashes}
    runs = sorted(
        (Run(at, timeline) for timeline in listed for at in timeline.starts[:each]), key=lambda run: run.start_ms
    )
    unlisted = len(collisions) + len(retries) + herd_count - len(findings)
    return Forecast(
        starts_at=as_datetime(from_ms),
        ends_at=as_datetime(until_ms),
        findings=findings,
        finding_counts={"collision": len(collisions), "retry": len(retries), "herd": herd_count},
        is_partial=sampled_share < 1 or any(timeline.is_cut for timeline in timelines),
        schedules=[_schedule_view(timeline, each) for timeline in listed],
        runs=[_run_view(run, run in colliders) for run in runs],
        left_out=_left_out(timelines, listed, each, len(schedules) - len(timelines), unlisted),
    )


def _plans_by_key(timelines: Sequence[Timeline]) -> dict[str, KeyPlan]:
    of_key = defaultdict(list)
    for timeline in timelines:
        if timeline.takes_key:
            of_key[timeline.key].append(timeline)
    return {key: KeyPlan(sharing) for key, sharing in of_key.items()}


def _by_pair(clashes: Iterable[Clash]) -> dict[tuple[Timeline, Timeline], list[Clash]]:
    """Group the clashes by their pair of schedules, earliest first."""
    of_pair = defaultdict(list)
    for clash in clashes:
        of_pair[clash.run.timeline, clash.other.timeline].append(clash)
    return dict(sorted(of_pair.items(), key=lambda item: item[1][0].at_ms))


def _worth_listing(timelines: Sequence[Timeline], findings: Sequence[Finding]) -> list[Timeline]:
    named = {name for finding in findings for name in (finding.schedule, *finding.others)}
    running = [timeline for timeline in timelines if timeline.total]
    return sorted(running, key=lambda timeline: timeline.name not in named)[:_LISTED_SCHEDULES]


def _schedule_view(timeline: Timeline, most_runs: int) -> ForecastSchedule:
    starts = timeline.starts[:most_runs]
    return ForecastSchedule(
        name=timeline.name,
        id=timeline.schedule.id,
        key=timeline.key,
        timezone=timeline.zone,
        duration_seconds=timeline.duration_ms / 1000 if timeline.measured_ms else None,
        measured_runs=len(timeline.measured_ms),
        runs=timeline.total,
        until=as_datetime(starts[-1]) if 0 < len(starts) < timeline.total else None,
    )


def _run_view(run: Run, collides: bool) -> ForecastRun:
    start_ms, timeline = run
    return ForecastRun(
        schedule=timeline.name,
        key=timeline.key,
        starts_at=as_datetime(start_ms),
        ends_at=as_datetime(start_ms + timeline.duration_ms),
        collides=collides,
    )


def _left_out(
    timelines: list[Timeline], listed: list[Timeline], most_runs: int, damaged: int, findings: int
) -> list[str]:
    notes = []
    if cut := [timeline for timeline in timelines if timeline.is_cut]:
        names = words.listed([repr(timeline.name) for timeline in cut])
        reach = words.moment(min(timeline.starts[-1] for timeline in cut), "UTC")
        notes.append(f"There are too many runs of {names} to follow them all, so clashes after {reach} may be missed.")
    if findings:
        notes.append(f"Not listed: {words.counted(findings, 'more finding')}.")
    if damaged:
        notes.append(f"Not looked at: {words.counted(damaged, 'damaged schedule')}.")
    if unlisted := sum(bool(timeline.total) for timeline in timelines) - len(listed):
        notes.append(f"Checked, but not listed: the runs of {words.counted(unlisted, 'more schedule')}.")
    if any(len(timeline.starts) > most_runs for timeline in listed):
        notes.append(f"Only the first {most_runs:,} runs of each schedule are listed.")
    return notes
