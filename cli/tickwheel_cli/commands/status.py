"""`tickwheel status`."""

from collections import Counter
from typing import Any

import click

from tickwheel import Client, Forbidden, NotFound
from tickwheel.insights import Attention
from tickwheel.replies import ClusterInfo, JobStats, WorkerInfo
from tickwheel_cli.connection import connect
from tickwheel_cli.job_filters import STATUSES
from tickwheel_cli.options import json_option
from tickwheel_cli.output import counted, print_fields, print_json, print_table, say, warn

_MOST_PROBLEMS = 20


@click.command()
@click.option("--check", is_flag=True, help="Show only what needs attention, and exit 1 if any of it is serious.")
@json_option
def status(check: bool, as_json: bool) -> None:
    """Show what needs attention, the services, workers and job counts. Exits 1 if the planner cannot answer."""
    client = connect(retry_seconds=1, timeout=10)
    try:
        attention = client.attention()
    except NotFound:
        if check:
            raise click.ClickException("this planner is too old to say what needs attention; upgrade it") from None
        attention = None
    report: dict[str, Any] = {"url": client.url, "attention": attention}
    if attention and not as_json:
        _print_attention(attention, client.url)
    # The list is printed even if Redis is too unwell for the rest to be read.
    try:
        if not check:
            report |= _read_details(client)
    finally:
        if as_json and (attention or "jobs" in report):
            print_json(report)
    if check and attention and any(problem.level == "serious" for problem in attention.problems):
        raise SystemExit(1)
    if not check and not as_json:
        _print_details(client.url, report["cluster"], report["workers"], report["jobs"])
        warn([] if attention else report["warnings"])


def _print_attention(attention: Attention, url: str) -> None:
    for problem in attention.problems[:_MOST_PROBLEMS]:
        say(f"{problem.level.upper()}  {problem.title}")
        for line in (problem.cause, problem.advice, url.rstrip("/") + problem.link):
            say(f"         {line}")
    if (more := len(attention.problems) - _MOST_PROBLEMS) > 0:
        say(f"... and {more:,} more, which --json lists")
    if not attention.problems:
        say("Nothing needs attention.")


def _read_details(client: Client) -> dict[str, Any]:
    jobs, workers = client.job_stats(), client.list_workers()
    try:
        cluster = client.cluster()
    except Forbidden:
        cluster = None
    return {"cluster": cluster, "workers": workers, "jobs": jobs, "warnings": _warnings(cluster, workers)}


def _print_details(url: str, cluster: ClusterInfo | None, workers: list[WorkerInfo], jobs: JobStats) -> None:
    click.echo()
    print_fields({"Planner": url, **_describe(cluster), "Jobs": _counts(jobs)})
    if cluster is not None:
        _print_services(cluster)
    if workers:
        _print_workers(workers)


def _describe(cluster: ClusterInfo | None) -> dict[str, str]:
    if cluster is None:
        return {"Cluster": "services and shards are shown only to the admin key"}
    owned = sum(bool(shard.planner and shard.dispatcher) for shard in cluster.shards)
    return {
        "Cluster": f"Tickwheel {cluster.version}, namespace {cluster.namespace}",
        "Format": _format(cluster),
        "Shards": f"{owned} of {len(cluster.shards)} have a planner and a dispatcher",
    }


def _format(cluster: ClusterInfo) -> str:
    if cluster.format > 1:
        return str(cluster.format)
    if cluster.old_services is None:
        return "1; this planner, at least, is too old for format 2"
    if cluster.old_services:
        return f"1; format 2 waits for these to be upgraded or stopped: {', '.join(cluster.old_services)}"
    return "1; switching to format 2 within seconds"


def _counts(jobs: JobStats) -> str:
    return ", ".join(f"{jobs[name]:,} {name}" for name in STATUSES if jobs[name]) or "none yet"


def _print_services(cluster: ClusterInfo) -> None:
    shards = Counter(owner for shard in cluster.shards for owner in (shard.planner, shard.dispatcher))
    services = sorted(cluster.services, key=lambda each: (each.role, each.id))
    rows = ([each.role, each.id, each.hostname, shards.get(each.id), each.last_heartbeat] for each in services)
    click.echo()
    print_table(["service", "id", "host", "shards", "last seen"], rows)


def _print_workers(workers: list[WorkerInfo]) -> None:
    rows = (
        [each.id, each.kind, ", ".join(each.queue_names), f"{each.current_jobs}/{each.max_concurrency}", each.status]
        for each in workers
    )
    click.echo()
    print_table(["worker", "kind", "queues", "running", "status"], rows)


def _warnings(cluster: ClusterInfo | None, workers: list[WorkerInfo]) -> list[str]:
    """Return what can be told without the planner's list, which an old planner does not have."""
    warnings = [] if workers else ["no executor or worker is running, so jobs will wait"]
    for role in ("planner", "dispatcher"):
        if cluster and (unowned := sum(not shard[role] for shard in cluster.shards)):
            warnings.append(f"no {role} has {counted(unowned, 'shard')}; if this lasts, start `tickwheel {role}`")
    if cluster and (loss := cluster.data_loss):
        warnings.append(
            f"Redis has lost acknowledged writes on {counted(len(loss.shards), 'shard')}, noticed at "
            f"{loss.noticed_at:%Y-%m-%d %H:%M:%S} UTC; see `tickwheel doctor`"
        )
    return warnings
