"""The results as Markdown, under the headings that they have in docs/performance.md."""

import math

from loadtest.compare.results import Results
from loadtest.compare.sizing import BASES, Size, sizes, whole_cpu_us
from loadtest.compare.targets import TARGETS, judge
from loadtest.compare.workloads import WORKS
from loadtest.harness.cluster import SERVICES, TICKWHEEL
from loadtest.harness.output import markdown_table
from loadtest.harness.system import REWRITE
from loadtest.peers.settings import FLOW_PEERS, PEERS

SYSTEMS = list(dict.fromkeys([TICKWHEEL, *PEERS, *FLOW_PEERS]))
PROCESSES = ["redis", REWRITE, "kafka", *SERVICES, "worker"]

_SIDE_BY_SIDE = [
    ("Burst: starts a second", "burst", "starts_per_second"),
    ("The burst with a new broker and stock compression", "stock-burst", "starts_per_second"),
    ("Highest rate held for a minute", "sustained", "jobs_per_second"),
    ("The burst on five priorities", "priorities", "starts_per_second"),
    ("1,000 a second: median lateness, ms", "1k", "median_ms"),
    ("1,000 a second: 99th percentile, ms", "1k", "p99_ms"),
    ("5,000 a second: median lateness, ms", "5k", "median_ms"),
    ("5,000 a second: 99th percentile, ms", "5k", "p99_ms"),
    ("15,000 a second: median lateness, ms", "15k", "median_ms"),
    ("15,000 a second: 99th percentile, ms", "15k", "p99_ms"),
    ("The same with Redis's rewrites off", "15k-no-rewrite", "p99_ms"),
    ("Submit to start: median, ms", "now", "median_ms"),
    ("Submit to start: 99th percentile, ms", "now", "p99_ms"),
    ("One hot key: starts a second", "hot", "starts_per_second"),
    ("Submitting in bulk: jobs a second", "burst", "submits_per_second"),
    ("Redis bytes for a waiting job", "burst", "redis_bytes"),
]
_WORKFLOWS = [
    ("Fan-out and join: jobs a second", "fan", "starts_per_second"),
    ("Jobs in that fan-out", "fan", "jobs"),
    ("Chains of three: jobs a second", "chains", "starts_per_second"),
    ("Jobs in those chains", "chains", "jobs"),
    ("One chain of 100: ms for a link", "link", "link_ms"),
]
_OWN_CPU = {
    "priorities": "burst on five priorities",
    "ordered": "burst on `ordered` keys",
    "def": "burst with `def`",
    "1k": "1,000 a second",
    "5k": "5,000 a second",
    "15k": "15,000 a second",
}


def report(results: Results, charts: dict[str, str]) -> str:
    """`charts` holds the link to each chart that was drawn."""
    scales = sorted({result.scale for result in results.all} - {1})
    parts = [
        f"**A trial at {scales[0]:g} of full size: these figures say nothing about the targets.**" if scales else "",
        "### Targets",
        _targets(results),
        "### Side by side",
        charts.get("burst"),
        charts.get("lateness"),
        _side_by_side(results, _SIDE_BY_SIDE, [TICKWHEEL, *PEERS]),
        _side_by_side(results, _WORKFLOWS, [TICKWHEEL, *FLOW_PEERS]),
        _remarks(results),
        "### CPU for a job",
        charts.get("cpu"),
        _cpu(results),
        "## Sizing",
        _sizing(results),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def number(value: float | None) -> str:
    if value is None:
        return "-"
    if math.isinf(value):
        return "cannot keep up"
    return f"{value:,.1f}" if abs(value) < 10 else f"{value:,.0f}"


def title(process: str) -> str:
    return process.capitalize()


def _targets(results: Results) -> str:
    rows = []
    for target in TARGETS:
        ours, rival, theirs, ratio, verdict = judge(target, results)
        quotient = "-" if ratio is None else f"{ratio:.2f}"
        rows.append((target.label, number(ours), f"{rival}: {number(theirs)}", quotient, f"{target.bound}: {verdict}"))
    return markdown_table(("Work", TICKWHEEL, "Against", "Ratio", "Target"), rows)


def _side_by_side(results: Results, figures: list[tuple[str, str, str]], systems: list[str]) -> str:
    rows = [
        (label, *(number(results.median(work, system, figure)) for system in systems))
        for label, work, figure in figures
    ]
    return markdown_table(("", *systems), rows)


def _remarks(results: Results) -> str:
    """List each failure, and the first of each other kind of remark on a system's work."""
    lines = []
    for system in SYSTEMS:
        for work in WORKS:
            runs = results.of(work, system)
            lines += [
                f"- {system}, `{work}`, run {r.run} **failed**: {r.error.splitlines()[0]}" for r in runs if r.error
            ]
            for remarks in (["; ".join(r.faults) for r in runs if r.faults], [r.cut_off for r in runs if r.cut_off]):
                if remarks:
                    lines.append(
                        f"- {system}, `{work}`, in {len(remarks)} of {len(runs)} runs; in the first: {remarks[0]}"
                    )
    return "\n".join(lines)


def _cpu(results: Results) -> str:
    costs = {
        "Tickwheel, burst: storing": results.cpu_us("burst", TICKWHEEL, "storing"),
        "Tickwheel, burst: running": results.cpu_us("burst", TICKWHEEL, "running"),
        **{f"{system}, burst": whole_cpu_us(results, "burst", system) for system in SYSTEMS},
        **{f"Tickwheel, {label}": whole_cpu_us(results, work) for work, label in _OWN_CPU.items()},
    }
    rows = [
        (label, *(number(used.get(process)) for process in PROCESSES), number(sum(used.values())))
        for label, used in costs.items()
        if used
    ]
    return markdown_table(("µs", *map(title, PROCESSES), "All"), rows)


def _sizing(results: Results) -> str:
    single_us = results.median("singles", TICKWHEEL, "storing_us.planner")
    columns = {f"{size.rate:,}": _sizing_column(size, single_us) for size in sizes(results)}
    if not columns:
        return "No steady work was measured."
    labels = next(iter(columns.values()))
    rows = [(label, *(column[label] for column in columns.values())) for label in labels]
    return markdown_table(("Jobs a second (calculated)", *columns), rows)


def _sizing_column(size: Size, single_us: float | None) -> dict[str, str]:
    limit = 1e6 / size.cpu_us[size.bottleneck]
    return {
        "From the cost of a job at": f"{WORKS[BASES[size.rate]].rate:,} a second",
        "Redis primaries": str(size.copies("redis")),
        "Shards": str(size.shards),
        "Partitions": str(size.partitions),
        "Planner processes, for bulk submits": str(size.copies("planner")),
        "Planner processes, for single submits": (
            str(Size(size.rate, {"planner": single_us}).copies("planner")) if single_us else "-"
        ),
        "Dispatcher processes": str(size.copies("dispatcher")),
        "Executor processes": str(size.copies("executor")),
        "Kafka cores, before replication": f"{size.cores('kafka'):.1f}",
        "First to fill a core, at that cost": f"{title(size.bottleneck)}, at {round(limit, -2):,.0f} a second",
    }
