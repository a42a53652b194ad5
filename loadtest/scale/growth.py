"""The cost of a due job, and Redis's memory, as the stored jobs grow."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import NamedTuple

from loadtest.harness.checks import BrokenRun
from loadtest.harness.cluster import SERVICES, Tickwheel, jobs
from loadtest.harness.output import markdown_table, verdict
from loadtest.harness.system import Load, Run
from tickwheel_cli.local import KafkaCluster

_SIZES = (100_000, 1_000_000, 5_000_000)
_BURST_JOBS = 20_000
# A burst lasts half a second, and with only three pairs equal clusters can differ by a sixth.
_ROUNDS, _PAIRS_IN_A_ROUND = 3, 3
# The stored jobs are due from an hour on, at this rate.
_STORED_PER_SECOND = 100
_CHUNK = 20_000
_MOST_COST_RATIO = 1.3
# Redis's tables double as they fill, so a job's share of them varies a little.
_MOST_BYTES_RATIO = 1.15


class Step(NamedTuple):
    stored: int
    cpu_us: float
    reference_cpu_us: float
    # These are medians over the pairs of bursts, against the reference.
    cpu_ratio: float
    time_ratio: float
    redis_bytes: float


def growth(kafka: KafkaCluster, scale: float) -> Iterator[str]:
    """Up to 5,000,000 stored jobs in one Redis, in turns with a cluster of 100,000, so that drift cancels."""
    sizes, burst = [round(size * scale) for size in _SIZES], Load(max(2000, round(_BURST_JOBS * scale)))
    steps: list[Step] = []
    with Tickwheel(1000, kafka) as grown:
        grown.warm_up(burst.count // 2)
        stored = used = 0
        for size in sizes:
            began = time.monotonic()
            used += _fill(grown, range(stored, size))
            stored = size
            yield f"{size:,} stored, after {time.monotonic() - began:.0f} s more of submitting"
            pairs = [pair for _ in range(_ROUNDS) for pair in _round(grown, kafka, sizes[0], burst)]
            steps.append(_step(size, pairs, used))
            yield f"CPU for a due job, µs: {', '.join(f'{_cost(a):.0f} against {_cost(b):.0f}' for a, b in pairs)}"
    yield f"\n\n{_table(steps)}\n\n{judge(steps)}"


def judge(steps: Sequence[Step]) -> str:
    # The first step compares equals, and so shows the noise.
    cost = max(step.cpu_ratio for step in steps[1:])
    each = [step.redis_bytes / step.stored for step in steps]
    swell = max(each[1:]) / each[0]
    return (
        f"A due job costs at most {cost:.2f} times as much; within {_MOST_COST_RATIO}: "
        f"{verdict(cost <= _MOST_COST_RATIO)}. A stored job takes at most {swell:.2f} times the bytes; "
        f"linear, to within {_MOST_BYTES_RATIO}: {verdict(swell <= _MOST_BYTES_RATIO)}."
    )


def _round(grown: Tickwheel, kafka: KafkaCluster, reference_size: int, burst: Load) -> list[tuple[Run, Run]]:
    """Run bursts in turns with a reference, which is new each time since finished jobs stay stored too."""
    with Tickwheel(1000, kafka) as reference:
        reference.warm_up(burst.count // 2)
        _fill(reference, range(reference_size))
        return [(grown.run(burst), reference.run(burst)) for _ in range(_PAIRS_IN_A_ROUND)]


def _fill(system: Tickwheel, numbers: range) -> int:
    """Store more jobs that are not due. Returns the bytes that they take."""
    before, first_ms = system.redis_bytes(), round((time.time() + 3600) * 1000)

    def store(low: int) -> None:
        chunk = range(low, min(low + _CHUNK, numbers.stop))
        load = Load(len(chunk), _STORED_PER_SECOND)
        # Negative numbers belong to no run, so one of these that started would break it.
        system.client.submit_many(jobs(load, range(-chunk.stop, -low), first_ms + round(low * load.gap_ms)))

    # Two at once keep the planner and Redis busy while a request is being made.
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(store, numbers[::_CHUNK]))
    system.settle()
    if (waiting := system.count_jobs("scheduled")) != numbers.stop:
        raise BrokenRun(f"{numbers.stop:,} jobs were accepted, but {waiting:,} are stored")
    return system.redis_bytes() - before


def _cost(run: Run) -> float:
    return sum(run.running_us[process] for process in ("redis", *SERVICES))


def _step(stored: int, pairs: Sequence[tuple[Run, Run]], redis_bytes: int) -> Step:
    return Step(
        stored,
        median(_cost(grown) for grown, _ in pairs),
        median(_cost(reference) for _, reference in pairs),
        median(_cost(grown) / _cost(reference) for grown, reference in pairs),
        median(grown.timings.seconds / reference.timings.seconds for grown, reference in pairs),
        redis_bytes,
    )


def _table(steps: Sequence[Step]) -> str:
    headers = "Stored jobs", "CPU for a due job", "In the reference", "Ratio", "Ratio of times", "Redis", "For a job"
    rows = [
        (
            f"{step.stored:,}",
            f"{step.cpu_us:.0f} µs",
            f"{step.reference_cpu_us:.0f} µs",
            f"{step.cpu_ratio:.2f}",
            f"{step.time_ratio:.2f}",
            f"{step.redis_bytes / 1e6:,.0f} MB",
            f"{step.redis_bytes / step.stored:.0f} bytes",
        )
        for step in steps
    ]
    return markdown_table(headers, rows)
