"""Every failure as `{code, message, details}`."""

import logging
import math
from collections.abc import Mapping
from typing import Any

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tickwheel.errors import Conflict, InvalidInput, RateLimited, TickwheelError, Unauthorized, Unavailable
from tickwheel.internal.model.problems import explain_details, refusal, without_frames
from tickwheel.internal.store.schedules.stored_schedule import Damaged
from tickwheel_planner.api.left_out import refusal_of

log = logging.getLogger(__name__)

_CODES = {404: "NOT_FOUND", 405: "METHOD_NOT_ALLOWED"}


def json_response(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(orjson.dumps(content), status, headers, "application/json")


def handle_errors(app: FastAPI) -> None:
    for kind in (TickwheelError, Damaged, RequestValidationError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _answer)


async def _answer(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException) and (left_out := refusal_of(request.url.path, error.status_code)):
        error = left_out
    if isinstance(error, HTTPException):
        message = f"{request.method} {request.url.path[:200]}: {error.detail}; the routes are listed at /docs"
        body = {"code": _CODES.get(error.status_code, "BAD_REQUEST"), "message": message, "details": None}
        return json_response(body, error.status_code, error.headers)
    if isinstance(error, RequestValidationError):
        error = refusal(explain_details([{**each, "loc": each["loc"][1:]} for each in error.errors()]))
    elif isinstance(error, Damaged):
        error = Conflict(f"the schedule is damaged: {error}; declare it again or delete it")
    elif isinstance(error, ClientDisconnect):
        error = InvalidInput("the request ended early")
    elif not isinstance(error, TickwheelError):
        error = TickwheelError("the planner failed; its log has the cause")
    elif error.status == 500:
        log.error("%s %s: %s", request.method, request.url.path, error)
    elif isinstance(error, InvalidInput):
        without_frames(error)
    return json_response(
        {"code": error.code, "message": error.message, "details": error.details}, error.status, _headers(error)
    )


def _headers(error: TickwheelError) -> dict[str, str]:
    if isinstance(error, RateLimited):
        return {"Retry-After": str(math.ceil(error.retry_after))}
    if isinstance(error, Unavailable):
        return {"Retry-After": "1"}
    if isinstance(error, Unauthorized):
        return {"WWW-Authenticate": "Bearer"}
    return {}
