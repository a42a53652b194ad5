"""The benchmarks' checks and verdicts can fail."""

import math
import time

import pytest

from loadtest.compare.results import Result, Results
from loadtest.compare.sizing import Size
from loadtest.compare.tables import report
from loadtest.compare.targets import TARGETS, judge
from loadtest.harness import starts as starts_module
from loadtest.harness.checks import BrokenRun, Tally
from loadtest.harness.recorder import START
from loadtest.harness.starts import Starts
from loadtest.peers.settings import PEERS
from loadtest.scale import growth
from loadtest.soak import report as soak_report
from loadtest.soak.periods import Period

MET, MISSED = "met", "**missed**"
SOUND = [(10, 100, 100.1), (11, 100, 100.2), (12, 100, 100.3), (13, 100, 100.5)]


@pytest.fixture
def take(tmp_path, monkeypatch):
    """Takes the jobs 10 to 13, on two keys, given the starts that a worker wrote."""
    monkeypatch.setattr(starts_module, "WRITE_SECONDS", 0)

    def take(rows, **options):
        (tmp_path / "1.bin").write_bytes(b"".join(START.pack(*row) for row in rows))
        tally = Tally(10, line_of=lambda number: number % 2)
        tally.expect(4)
        return Starts(tmp_path).take(tally, **{"patience": 0, **options})

    return take


def test_a_sound_run_is_timed_from_its_due_time(take):
    timings = take(SOUND)
    assert (timings.starts_per_second, timings.percentile(0.99), timings.faults) == (8, 500, [])


@pytest.mark.parametrize(
    ("rows", "fault"),
    [
        (SOUND[:3], "1 lost"),
        ([*SOUND, (13, 100, 101)], "1 doubled"),
        ([*SOUND[:3], (12, 100, 101)], "1 lost; 1 doubled"),
        ([*SOUND, (9, 50, 101)], "1 doubled"),
        ([(10, 100, 99.999), *SOUND[1:]], "1 early, by up to 1.00 ms"),
        ([(10, 100, 100.4), *SOUND[1:]], "1 out of order"),
    ],
)
def test_a_fault_breaks_the_run(take, rows, fault):
    with pytest.raises(BrokenRun, match=f"jobs, {fault}$"):
        take(rows)


def test_a_peer_that_is_early_or_behind_is_reported(take):
    timings = take([(10, 100, 99.5), SOUND[1]], strict=False, cut_off_at=time.time() - 1, patience=5)
    assert (timings.faults, timings.unstarted) == (["1 early, by up to 500.00 ms"], 2)


def runs(work, system, figure, *values, **others):
    return [Result({figure: value, **others}, work=work, system=system) for value in values]


def verdict(work, results):
    return judge(next(target for target in TARGETS if target.figure.work == work), Results(results)).verdict


@pytest.mark.parametrize(("middle", "expected"), [(400, MET), (399, MISSED)])
def test_a_rate_is_judged_by_its_median(middle, expected):
    ours = runs("burst", "Tickwheel", "starts_per_second", 1, middle, 9000)
    assert verdict("burst", ours + runs("burst", "BullMQ", "starts_per_second", 100)) == expected


@pytest.mark.parametrize(("ours", "expected"), [(0.69, MET), (0.71, MISSED)])
def test_lateness_is_judged_against_the_best_peer_that_kept_up(ours, expected):
    results = runs("5k", "Tickwheel", "p99_ms", ours) + runs("5k", "BullMQ", "p99_ms", 90)
    results += runs("5k", "Celery", "p99_ms", 10)
    assert verdict("5k", results) == f"{expected}, without Dramatiq, Docket, SAQ"
    results += [Result(cut_off="behind", work="5k", system=name) for name in list(PEERS)[2:]]
    assert verdict("5k", results) == expected
    assert Results(results).median("5k", "SAQ", "p99_ms") == math.inf


def test_peers_that_cannot_keep_up_do_not_excuse_any_lateness():
    peers = [Result(cut_off="behind", work="5k", system=name) for name in PEERS]
    assert verdict("5k", peers + runs("5k", "Tickwheel", "p99_ms", 20)) == MET
    assert verdict("5k", peers + runs("5k", "Tickwheel", "p99_ms", 2000)) == MISSED


def test_a_failed_run_or_falling_behind_misses_the_target():
    bullmq = runs("5k", "BullMQ", "p99_ms", 90)
    sound = runs("15k", "Tickwheel", "p99_ms", 5, 5, behind_ms=5)
    failed = [*bullmq, *sound, Result(error="1 lost", work="15k", system="Tickwheel")]
    assert verdict("15k", bullmq) == "not measured"
    assert verdict("15k", bullmq + sound) == MET
    assert verdict("15k", failed) == f"{MISSED}: a run failed"
    assert "**failed**: 1 lost" in report(Results(failed), {})
    assert verdict("15k", bullmq + runs("15k", "Tickwheel", "p99_ms", 5, behind_ms=2000)) == f"{MISSED}: fell behind"


def test_sizing_follows_the_cpu_for_a_job():
    size = Size(100_000, {"redis": 50, "planner": 10, "dispatcher": 5, "executor": 100})
    assert (size.copies("redis"), size.shards, size.partitions, size.bottleneck) == (9, 64, 32, "executor")


def soak_misses(p99_ms, redis_megabytes):
    services = {"planner": 80, "dispatcher": 60, "executor": 70}
    periods = [Period(60 * m, 1, p99_ms(m), 50, {"redis": redis_megabytes(m), **services}) for m in range(1, 11)]
    return [claim.split(" (")[0] for claim, holds in soak_report.judge(periods).items() if not holds]


def test_a_soak_tells_a_plateau_from_a_creep():
    assert soak_misses(lambda m: 8 + m % 2, lambda m: min(m, 4) * 150) == []
    assert soak_misses(lambda m: 5 + 2 * m, lambda m: 600) == ["The 99th percentile does not drift"]
    assert soak_misses(lambda m: 8, lambda m: 600 + 20 * m) == ["Redis memory levels off"]


@pytest.mark.parametrize(("cpu_ratio", "redis_bytes", "misses"), [(1.3, 5000, 0), (1.4, 5000, 1), (1.4, 7000, 2)])
def test_growth_is_judged_on_cost_and_on_memory(cpu_ratio, redis_bytes, misses):
    steps = [growth.Step(1, 50, 50, 1, 1, 500), growth.Step(10, 50, 50, cpu_ratio, 1, redis_bytes)]
    assert growth.judge(steps).count(MISSED) == misses
