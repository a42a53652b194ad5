"""Asking what happened and what is coming: the overview, explanations, the forecast, reports and the audit log."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal
from urllib.parse import urlencode

from tickwheel.client.fields import encode_filters
from tickwheel.client.lazy import insights
from tickwheel.client.planner import Planner, Steps, given, segment
from tickwheel.internal.model.audit_order import event_order

_REPORT_ROWS = 50_000


def attention(planner: Planner) -> Steps[insights.Attention]:
    """Return what needs attention now, worst first."""
    return planner.get(insights.Attention, "/attention")


def overview(planner: Planner) -> Steps[insights.Overview]:
    """Return the last 15 minutes, the present counts, and the load of the next hour."""
    return planner.get(insights.Overview, "/overview")


def explain_job(planner: Planner, job_id: str) -> Steps[insights.Explanation]:
    """Say why a job ran, ran late, waits or did not run."""
    return planner.get(insights.Explanation, f"/jobs/{segment(job_id)}/explain")


def explain_schedule(planner: Planner, name: str, *, at: datetime | str | None = None) -> Steps[insights.Explanation]:
    """Say what became of the time `at`, or else of the schedule's latest due time."""
    return planner.get(insights.Explanation, _with_query(f"/schedules/{segment(name)}/explain", at=at))


def forecast(planner: Planner, *, days: int = 7) -> Steps[insights.Forecast]:
    """Return the coming runs, with their collisions, retry clashes and herds."""
    return planner.get(insights.Forecast, _with_query("/forecast", days=days))


def reliability_report(
    planner: Planner, *, month: str | None = None, by: Literal["schedule", "type"] = "schedule"
) -> Steps[insights.ReliabilityReport]:
    """Return a month's totals, with every row. `month` is YYYY-MM, and by default the present one in UTC."""
    rows: list[insights.ReliabilityRow] = []
    while True:
        after = rows[-1].name if rows else None
        path = _with_query("/reports/reliability", month=month, by=by, limit=_REPORT_ROWS, after=after)
        report = yield from planner.get(insights.ReliabilityReport, path)
        month, rows = report.month, rows + report.rows
        if not report.has_more:
            return report.model_copy(update={"rows": rows})


def audit(
    planner: Planner,
    *,
    job_id: str | None = None,
    schedule: str | None = None,
    tag: str | Iterable[str] | None = None,
    since: datetime | str | None = None,
    until: datetime | str | None = None,
) -> Steps[list[dict[str, Any]]]:
    """Return the audit log's matching events, each once, oldest first. Both times are inclusive."""
    events: dict[str, dict[str, Any]] = {}
    cursor, filters = None, encode_filters({"tag": tag, "schedule": schedule})
    while True:
        path = _with_query("/audit", job_id=job_id, since=since, until=until, cursor=cursor, **filters)
        page = yield from planner.get(insights.AuditPage, path)
        events |= {event["event_id"]: event for event in page.events}
        if (cursor := page.cursor) is None:
            return sorted(events.values(), key=event_order)


def _with_query(path: str, **parameters: Any) -> str:
    texts = {name: it.isoformat() if isinstance(it, datetime) else it for name, it in given(**parameters).items()}
    return f"{path}?{urlencode(texts, doseq=True, errors='surrogatepass')}" if texts else path
