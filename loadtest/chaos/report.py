"""The figures, as Markdown for docs/reliability.md."""

import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain

from loadtest.chaos.checker import CHECKS, JOURNAL_CHECKS
from loadtest.chaos.faults import FAULTS, LOSSES, OUTAGES
from loadtest.chaos.long_jobs import GROUPS, LongJobs
from loadtest.chaos.parts import Outcome, Part
from loadtest.chaos.recovery_times import Timing
from loadtest.chaos.result import Result
from loadtest.chaos.topologies import TOPOLOGIES


def report(outcomes: Sequence[Outcome]) -> str:
    outcomes = sorted(outcomes, key=lambda each: (TOPOLOGIES.index(each.part.topology), each.part.wait_replicas == 0))
    results = {each.part.topology: each.result for each in outcomes if each.part.purpose == "faults" and each.result}
    failovers = [(each.part, each.result) for each in outcomes if each.part.purpose == "loss" and each.result]
    timings = [timing for outcome in outcomes for timing in outcome.timings]
    sections = ["\n".join(_method(each) for each in outcomes if each.part.purpose == "faults")]
    if results:
        sections += _promises(results), _long_jobs(results), _recoveries(results)
    if failovers:
        sections.append(_losses(failovers))
    if rebuilds := {
        each.part.topology: each.result for each in outcomes if each.part.purpose == "rebuild" and each.result
    }:
        sections.append(_rebuilds(rebuilds))
    if timings:
        sections.append(_targets(timings))
    return "\n\n".join(filter(None, sections))


def _method(outcome: Outcome) -> str:
    part, timers = outcome.part, "quick timers" if outcome.part.is_quick else "default settings and stock timers"
    load = f"{part.size.rate:,g} jobs a second, {outcome.seconds / 60:.0f} minutes"
    return f"- {part.topology.capitalize()}: seed {part.seed}, {load}, {timers}."


def _counts(results: Mapping[str, Result], name: str, count: Callable[[Result], int]) -> list[str]:
    values = list(map(count, results.values()))
    return [name, *(f"{value:,}" for value in [*values, sum(values)])]


def _broken(results: Mapping[str, Result], name: str) -> list[str]:
    return _counts(results, f"Violations: {name.lower()}", lambda each: len(each.violations.get(name, ())))


def _rebuilds(results: Mapping[str, Result]) -> str:
    counts = partial(_counts, results)
    rows = [
        counts("Jobs accepted", lambda each: each.jobs),
        counts("Losses of data", lambda each: sum(fault.kind in LOSSES for fault in each.faults)),
        counts("Other faults", lambda each: sum(fault.kind not in LOSSES for fault in each.faults)),
        *(_broken(results, name) for name in JOURNAL_CHECKS),
        counts("Jobs whose work was done again", lambda each: each.repeats),
    ]
    return _table("Losing Redis, with the journal on", ["", *map(str.capitalize, results), "All"], rows)


def _promises(results: Mapping[str, Result]) -> str:
    counts, broken = partial(_counts, results), partial(_broken, results)
    samples = [each.lateness for each in results.values()]
    samples.append(sorted(seconds for sample in samples for seconds in sample))
    rows = [
        counts("Jobs accepted", lambda each: each.jobs),
        counts("Due times of schedules", lambda each: each.occurrences),
        counts("Faults", lambda each: len(each.faults)),
        *map(broken, CHECKS),
        counts("Runs that an edit dropped while the last release served", lambda each: each.dropped_by_last_release),
        counts("Exits that a supervisor restarted", lambda each: each.exits),
        counts("Reruns", lambda each: each.reruns),
        counts("Reruns of work that was done but not recorded", lambda each: each.repeats),
    ]
    for name, share in (("median", 0.5), ("99th percentile", 0.99), ("worst", 1)):
        figures = (f"{each[round((len(each) - 1) * share)]:.2f} s" if each else "" for each in samples)
        rows.append([f"Lateness, {name}", *figures])
    return _table("Promises under faults", ["", *map(str.capitalize, results), "All"], rows)


def _long_jobs(results: Mapping[str, Result]) -> str:
    counts, rows, spared = [each for result in results.values() for each in result.long_jobs], [], []
    for kind in FAULTS:
        groups = [[each for each in counts if (each.kind, each.group) == (kind, group)] for group in GROUPS]
        is_outage = any(kind in kinds for kinds in OUTAGES.values())
        if any(groups) and (is_outage or any(each.restarted for group in groups for each in group)):
            rows.append([f"`{kind}`", *_restarts(groups)])
        elif any(groups):
            spared.append(groups)
    if spared:
        rows.append(["All other kinds", *_restarts([list(chain(*group)) for group in zip(*spared, strict=True)])])
    return _table("Long jobs restarted, of those running", ["Fault", "Times", *GROUPS], rows)


def _restarts(groups: Sequence[Sequence[LongJobs]]) -> list[str]:
    cells = (f"{sum(each.restarted for each in group)} of {sum(each.running for each in group):,}" for group in groups)
    return [str(len(groups[0])), *cells]


def _recoveries(results: Mapping[str, Result]) -> str:
    faults, rows = [fault for result in results.values() for fault in result.faults], []
    for kind in FAULTS:
        if took := [fault.recovered_at - fault.undone_at for fault in faults if fault.kind == kind]:
            lasted = statistics.median(fault.undone_at - fault.at for fault in faults if fault.kind == kind)
            seconds = lasted, statistics.median(took), max(took)
            rows.append([f"`{kind}`", str(len(took)), *(f"{each:.1f} s" for each in seconds)])
    return _table("Time to recover", ["Fault", "Times", "Lasted, median", "Recovery, median", "Recovery, worst"], rows)


def _targets(timings: Iterable[Timing]) -> str:
    rows = [
        [what, f"{target:g} s", f"{seconds:.1f} s", "met" if seconds <= target else "**missed**"]
        for what, target, seconds in timings
    ]
    return _table("Targets, with default settings", ["", "Target", "Measured", ""], rows)


def _losses(results: Iterable[tuple[Part, Result]]) -> str:
    rows = []
    for part, result in results:
        lost = result.violations.get("Nothing accepted is lost", [])
        never_ran = sum(each.endswith("never ran") for each in lost)
        others = sum(map(len, result.violations.values())) - never_ran
        setting = "default" if part.wait_replicas is None else str(part.wait_replicas)
        alarm = "yes" if result.raised_loss_alarm else "no"
        figures = result.jobs, never_ran, result.repeats, others
        rows.append([part.topology.capitalize(), setting, *(f"{each:,}" for each in figures), alarm])
    heads = ["Redis", "`WAIT_REPLICAS`", "Jobs accepted", "Never ran", "Done twice", "Other violations", "Alarm"]
    return _table("Loss in one failover", heads, rows)


def _table(title: str, heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in [heads, *rows]]
    return "\n".join([f"### {title}", "", lines[0], "|---" * len(heads) + "|", *lines[1:]])
