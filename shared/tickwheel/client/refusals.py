"""Turning the API's error replies back into the errors that the planner raised."""

import math
from typing import Any

import httpx
import orjson

from tickwheel import errors

_KINDS = (
    errors.InvalidInput,
    errors.TooLarge,
    errors.Unauthorized,
    errors.Forbidden,
    errors.NotFound,
    errors.Conflict,
    errors.RateLimited,
    errors.Unavailable,
)
_BY_CODE = {kind.code: kind for kind in (*_KINDS, errors.LeaseLost)} | {"QUOTA_EXCEEDED": errors.RateLimited}
# 502 and 504 come from a load balancer whose planners are away.
_BY_STATUS = {kind.status: kind for kind in _KINDS} | {
    400: errors.InvalidInput,
    502: errors.Unavailable,
    504: errors.Unavailable,
}


def error_of_item(failure: dict[str, Any]) -> errors.TickwheelError:
    """Return the error for an entry of a bulk reply's `failed`."""
    return _BY_CODE.get(failure["code"], errors.InvalidInput)(failure["error"], code=failure["code"])


def error_of_response(response: httpx.Response, url: str) -> errors.TickwheelError:
    kind = _BY_STATUS.get(response.status_code, errors.TickwheelError)
    try:
        body = orjson.loads(response.content)
        error = _BY_CODE.get(body["code"], kind)(body["message"], details=body.get("details"), code=body["code"])
    except (ValueError, KeyError, TypeError):
        # This is some other server's page. It is not quoted, because it may echo the request's headers.
        error = kind(f"{url} answered with HTTP status {response.status_code}, and not as Tickwheel does")
    if isinstance(error, errors.RateLimited):
        error.retry_after = retry_after(response) or error.retry_after
    return error


def retry_after(response: httpx.Response) -> float:
    try:
        seconds = float(response.headers.get("Retry-After", 0))
    except ValueError:
        return 0
    return seconds if 0 < seconds < math.inf else 0
