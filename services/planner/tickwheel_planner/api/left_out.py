"""The parts of Spooled's API that Tickwheel leaves out. A request is looked up here only if no route has its path."""

from tickwheel.errors import NotFound

_TENANTS = "an admin manages tenants with `tickwheel tenants` or /api/v1/tenants"
_BY_FIRST_SEGMENT = {
    "admin": f"Spooled's admin routes and plans; {_TENANTS}",
    "api-keys": "Spooled's routes for API keys; an admin manages them at /api/v1/tenants/NAME/api-keys",
    "auth": "user accounts, sign-up or sign-in by email; send an API key with each request",
    "billing": "billing",
    "dashboard": "Spooled's dashboard route; the figures are at /api/v1/overview",
    "organizations": f"organizations or sign-up; {_TENANTS}",
    "webhooks": "incoming webhooks; submit the job with POST /api/v1/jobs",
}


def refusal_of(path: str, status: int) -> NotFound | None:
    if status == 404 and (what := _BY_FIRST_SEGMENT.get(path.removeprefix("/api/v1/").partition("/")[0])):
        return NotFound(f"Tickwheel does not have {what}", code="NOT_SUPPORTED")
    return None
