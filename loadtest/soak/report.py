"""A soak's table, verdicts and chart."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median

from loadtest.harness.cluster import SERVICES
from loadtest.harness.output import markdown_table, new_chart, save_chart, verdict
from loadtest.soak.periods import Period

# The last three periods may be this much later than the first three: times, plus milliseconds.
_DRIFT_FACTOR, _DRIFT_MS = 1.5, 2
# They may use this much more memory than the three before them.
_GROWTH_FACTOR = 1.05
# Kafka is left out, as its heap is fixed and becomes resident as it is first used.
_JUDGED = ("redis", *SERVICES)


def table(periods: Sequence[Period]) -> str:
    names = [f"{name.capitalize()}, MB" for name in periods[0].megabytes]
    rows = [
        (
            f"{period.ends_at_seconds / 60:.3g}",
            *(f"{ms:,.1f}" for ms in (period.median_ms, period.p99_ms, period.worst_ms)),
            f"{period.rewriting_seconds:.1f}",
            f"{period.worst_otherwise_ms:,.1f}",
            *(f"{megabytes:,.0f}" for megabytes in period.megabytes.values()),
        )
        for period in periods
    ]
    lateness = "Median lateness, ms", "99th percentile", "Worst", "Seconds of rewriting", "Worst otherwise"
    return markdown_table(("Minute", *lateness, *names), rows)


def judge(periods: Sequence[Period]) -> dict[str, bool]:
    """Return each claim, with the figures for it, and whether it holds."""
    claims = {}
    for label, ms in (
        ("Median lateness", [period.median_ms for period in periods]),
        ("The 99th percentile", [period.p99_ms for period in periods]),
    ):
        first, last = median(ms[:3]), median(ms[-3:])
        claims[f"{label} does not drift ({first:,.1f} ms, then {last:,.1f})"] = (
            last <= first * _DRIFT_FACTOR + _DRIFT_MS
        )
    for name in _JUDGED:
        megabytes = [period.megabytes[name] for period in periods]
        before, last = median(megabytes[-6:-3]), median(megabytes[-3:])
        claim = f"{name.capitalize()} memory levels off ({before:,.0f} MB, then {last:,.0f})"
        claims[claim] = last <= before * _GROWTH_FACTOR
    return claims


def verdicts(claims: dict[str, bool]) -> str:
    return "\n".join(f"- {claim}: {verdict(holds)}" for claim, holds in claims.items())


def draw(periods: Sequence[Period], path: Path) -> None:
    minutes = [period.ends_at_seconds / 60 for period in periods]
    figure, (lateness, redis, services) = new_chart(9, 3, panels=3)
    lateness.plot(minutes, [period.p99_ms for period in periods], ".-", label="99th percentile")
    lateness.plot(minutes, [period.median_ms for period in periods], ".-", label="Median")
    redis.plot(minutes, [period.megabytes["redis"] for period in periods], ".-")
    for name in SERVICES:
        services.plot(minutes, [period.megabytes[name] for period in periods], ".-", label=name.capitalize())
    for axes, title in ((lateness, "Lateness, ms"), (redis, "Redis, MB"), (services, "Services, MB")):
        axes.set_title(title, loc="left")
        axes.set_xlabel("Minute")
        axes.set_xlim(left=0)
        axes.set_ylim(0, axes.get_ylim()[1] * 1.15)
    lateness.legend(frameon=False)
    services.legend(frameon=False)
    save_chart(figure, path)
