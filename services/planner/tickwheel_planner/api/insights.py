"""Did it run, was it late, why not, and what is coming."""

import asyncio
import re
import sys
from datetime import date
from typing import Annotated, Literal

from fastapi import Query, Response

from tickwheel.errors import InvalidInput
from tickwheel.insights import Attention, AuditPage, Explanation, Forecast, Overview, ReliabilityReport
from tickwheel.internal.model.fields import Name, SearchText, as_datetime
from tickwheel.internal.model.report_csv import report_csv
from tickwheel.internal.store.ids import is_id
from tickwheel_planner.api.routing import Call, Routes
from tickwheel_planner.api.times import QueryTime, query_time_ms
from tickwheel_planner.insight import explain_job as jobs
from tickwheel_planner.insight import explain_schedule as schedules
from tickwheel_planner.insight.audit_log import Search, search_audit_log, since_tenant_began
from tickwheel_planner.insight.forecast import forecast
from tickwheel_planner.insight.overview import overview
from tickwheel_planner.insight.reliability import reliability

route = Routes("Insight")
_Month = Annotated[str | None, Query(description="YYYY-MM; by default the present month in UTC.")]
_CSV = {200: {"content": {"text/csv": {"schema": {"type": "string"}}}}}


@route("GET", "/attention", "read")
async def get_attention(call: Call) -> Attention:
    """What needs attention now, worst first: what affects the tenant, or for the admin key any tenant."""
    return await call.context.attention.of(None if call.caller.role == "admin" else call.tenant)


@route("GET", "/overview", "read")
async def get_overview(call: Call) -> Overview:
    """The last 15 minutes, the present counts, and the load of the next hour."""
    return await overview(call.store, call.tenant)


@route("GET", "/jobs/{id}/explain", "read")
async def explain_job(call: Call, id: str) -> Explanation:
    """Why the job ran, ran late, waits or did not run. Past retention, the answer comes from the audit log."""
    return (await jobs.explain_job(call.store, call.tenant, id)).told()


@route("GET", "/schedules/{id}/explain", "read")
async def explain_schedule(call: Call, id: str, at: QueryTime = None) -> Explanation:
    """What became of the time `at`, or else of the schedule's latest due time."""
    at_ms, schedule = query_time_ms("at", at), await call.store.schedules.get(call.tenant, id)
    return (await schedules.explain_schedule(call.store, schedule, at_ms)).told()


@route("GET", "/forecast", "read")
@route("GET", "/reports/forecast", "read", operation_id="get_forecast_report")
async def get_forecast(call: Call, days: Annotated[int, Query(ge=1, le=366)] = 7) -> Forecast:
    """The coming runs of the active schedules, with their collisions, retry clashes and herds."""
    return await forecast(call.store, call.tenant, days)


@route("GET", "/reports/reliability", "read")
async def get_reliability_report(
    call: Call,
    month: _Month = None,
    by: Literal["schedule", "type"] = "schedule",
    limit: Annotated[int, Query(ge=1, le=50_000)] = 1000,
    after: Annotated[Name | None, Query(description="The name of the last row of the page before.")] = None,
) -> ReliabilityReport:
    """A month's runs, on-time rate, retries, reruns, skips, misses and dead letters."""
    return await reliability(call.store, call.tenant, _first_day(call, month), by, limit, after or "")


@route("GET", "/reports/reliability.csv", "read", response_class=Response, responses=_CSV)
async def download_reliability_report(
    call: Call, month: _Month = None, by: Literal["schedule", "type"] = "schedule"
) -> Response:
    """Every row of the report, as a file for a spreadsheet."""
    report = await reliability(call.store, call.tenant, _first_day(call, month), by, sys.maxsize)
    # Without a byte order mark, Excel would not read it as UTF-8.
    content = (await asyncio.to_thread(report_csv, report)).encode("utf-8-sig")
    name = f"tickwheel-{call.tenant}-{report.month}-by-{by}.csv"
    return Response(content, media_type="text/csv", headers={"Content-Disposition": f'attachment; filename="{name}"'})


@route("GET", "/audit", "read")
async def search_audit(
    call: Call,
    job_id: str | None = None,
    schedule: Annotated[Name | None, Query(description="A name or an id.")] = None,
    tag: Annotated[list[SearchText] | None, Query(description="As in GET /jobs.")] = None,
    since: QueryTime = None,
    until: QueryTime = None,
    cursor: str | None = None,
) -> AuditPage:
    """One page of the tenant's audit log. Read on with the same filters until `cursor` is null.

    An event can turn up on two pages, and pages are not in order of time.
    """
    if job_id is not None and not is_id(job_id, call.store.shards.count):
        raise InvalidInput(f"job_id: {job_id[:80]!r} is not the id of a job")
    since_ms, until_ms = query_time_ms("since", since), query_time_ms("until", until)
    if since_ms is not None and until_ms is not None and until_ms < since_ms:
        raise InvalidInput("until: is before since; swap them")
    since_ms = await since_tenant_began(call.store, call.tenant, since_ms)
    search = Search(call.tenant, job_id, schedule, since_ms, until_ms, frozenset(tag or ()))
    found = await search_audit_log(call.store.settings, search, cursor)
    return AuditPage(events=found.records, cursor=found.cursor)


def _first_day(call: Call, month: str | None) -> date:
    if month is None:
        return as_datetime(call.store.clock.now()).date().replace(day=1)
    if not re.fullmatch(r"[12][0-9]{3}-(0[1-9]|1[0-2])", month):
        raise InvalidInput(f"month: {month[:40]!r} is not a month; write it like 2027-01")
    return date.fromisoformat(f"{month}-01")
