"""`tickwheel status`."""

from collections import Counter

import click

from tickwheel import Forbidden
from tickwheel.replies import ClusterInfo, JobStats, WorkerInfo
from tickwheel_cli.connection import connect
from tickwheel_cli.job_filters import STATUSES
from tickwheel_cli.options import json_option
from tickwheel_cli.output import counted, print_fields, print_json, print_table, warn


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Show the services, shards, workers and job counts. Exits 1 if the planner cannot answer."""
    client = connect(retry_seconds=1, timeout=10)
    jobs, workers = client.job_stats(), client.list_workers()
    try:
        cluster = client.cluster()
    except Forbidden:
        cluster = None
    warnings = _warnings(cluster, workers)
    if as_json:
        print_json({"url": client.url, "cluster": cluster, "workers": workers, "jobs": jobs, "warnings": warnings})
        return
    print_fields({"Planner": client.url, **_describe(cluster), "Jobs": _counts(jobs)})
    if cluster is not None:
        _print_services(cluster)
    if workers:
        _print_workers(workers)
    warn(warnings)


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
