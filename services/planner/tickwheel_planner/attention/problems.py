"""Making the entries of the list."""

from urllib.parse import urlencode

from tickwheel.insights import Problem
from tickwheel.internal.model.fields import DEFAULT_TENANT
from tickwheel_planner.attention.survey import Survey

_CLUSTER_PAGE = "/#/cluster"


def new_problem(
    kind: str, title: str, cause: str, advice: str, *, is_serious: bool, age_ms: float | None = None
) -> Problem:
    return Problem(
        kind=kind,
        level="serious" if is_serious else "warning",
        title=title,
        cause=cause,
        advice=advice,
        link=_CLUSTER_PAGE,
        age_seconds=None if age_ms is None else max(0, age_ms) / 1000,
    )


def of_tenant(survey: Survey, tenant: str, problem: Problem, page: str, queue_name: str | None = None) -> Problem:
    """Tie a problem to a tenant. The admin's pages show only the default tenant, so no link leads to another."""
    problem.tenant, problem.queue_name = tenant, queue_name
    if tenant == (survey.tenant or DEFAULT_TENANT):
        problem.link = f"/#/{page}"
    else:
        problem.title += f" (tenant {tenant})"
    return problem


def jobs_page(**filters: str) -> str:
    return f"jobs?{urlencode(filters)}"
