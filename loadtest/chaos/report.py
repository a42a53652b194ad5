"""The figures, as Markdown for docs/reliability.md."""

import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence

from loadtest.chaos.checker import CHECKS
from loadtest.chaos.faults import FAULTS
from loadtest.chaos.recovery_times import Timing
from loadtest.chaos.result import Result


def promises(results: Mapping[str, Result]) -> str:
    def counts(name: str, count: Callable[[Result], int]) -> list[str]:
        values = list(map(count, results.values()))
        return [name, *(f"{value:,}" for value in [*values, sum(values)])]

    def broken(name: str) -> list[str]:
        return counts(f"Violations: {name.lower()}", lambda each: len(each.violations.get(name, ())))

    samples = [each.lateness for each in results.values()]
    samples.append(sorted(seconds for sample in samples for seconds in sample))
    rows = [
        counts("Jobs accepted", lambda each: each.jobs),
        counts("Due times of schedules", lambda each: each.occurrences),
        counts("Faults", lambda each: len(each.faults)),
        *map(broken, CHECKS),
        counts("Reruns", lambda each: each.reruns),
        counts("Reruns of work that was done but not recorded", lambda each: each.repeats),
    ]
    for name, share in (("median", 0.5), ("99th percentile", 0.99), ("worst", 1)):
        figures = (f"{each[round((len(each) - 1) * share)]:.2f} s" if each else "" for each in samples)
        rows.append([f"Lateness, {name}", *figures])
    return _table("Promises under faults", ["", *map(str.capitalize, results), "All"], rows)


def recoveries(results: Mapping[str, Result]) -> str:
    faults, rows = [fault for result in results.values() for fault in result.faults], []
    for kind in FAULTS:
        if took := [fault.recovered_at - fault.undone_at for fault in faults if fault.kind == kind]:
            lasted = statistics.median(fault.undone_at - fault.at for fault in faults if fault.kind == kind)
            seconds = lasted, statistics.median(took), max(took)
            rows.append([f"`{kind}`", str(len(took)), *(f"{each:.1f} s" for each in seconds)])
    return _table("Time to recover", ["Fault", "Times", "Lasted, median", "Recovery, median", "Recovery, worst"], rows)


def targets(timings: Iterable[Timing]) -> str:
    rows = [
        [what, f"{target:g} s", f"{seconds:.1f} s", "met" if seconds <= target else "**missed**"]
        for what, target, seconds in timings
    ]
    return _table("Targets, with default settings", ["", "Target", "Measured", ""], rows)


def losses(results: Mapping[tuple[str, int], Result]) -> str:
    rows = []
    for (topology, replicas), result in results.items():
        lost = result.violations.get("Nothing accepted is lost", [])
        never_ran = sum(each.endswith("never ran") for each in lost)
        others = sum(map(len, result.violations.values())) - never_ran
        figures = replicas, result.jobs, never_ran, result.repeats, others
        rows.append([topology.capitalize(), *(f"{each:,}" for each in figures)])
    heads = ["Redis", "`WAIT_REPLICAS`", "Jobs accepted", "Never ran", "Done twice", "Other violations"]
    return _table("Loss in one failover", heads, rows)


def _table(title: str, heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in [heads, *rows]]
    return "\n".join([f"### {title}", "", lines[0], "|---" * len(heads) + "|", *lines[1:]])
