"""Calling the planner, with no I/O of its own: building a request, repeating it while that is safe, and paging."""

from __future__ import annotations

import logging
import math
import random
import secrets
import time
from collections.abc import Generator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, TypeVar
from urllib.parse import quote, urlencode

import httpx
import orjson

from tickwheel import __version__
from tickwheel.client.address import Address
from tickwheel.client.refusals import error_of_response, retry_after
from tickwheel.errors import InvalidInput, NotFound, RateLimited, TickwheelError, Unavailable
from tickwheel.internal.model.values import encode_python
from tickwheel.internal.runtime.discovery import refuse_inside_local_job
from tickwheel.internal.runtime.tracing import current_trace

if TYPE_CHECKING:
    from pydantic import BaseModel

log = logging.getLogger("tickwheel.client")

Result = TypeVar("Result")
Model = TypeVar("Model", bound="BaseModel")
# An operation yields a request and is sent its outcome, or yields seconds to sleep and is sent None.
Steps = Generator[httpx.Request | float, httpx.Response | httpx.RequestError | None, Result]

# What makes it safe to repeat a request that may have been carried out:
#   harmless   doing it twice is the same as doing it once
#   keyed      the planner knows it again by its Idempotency-Key
#   deleting   harmless, though the repeat finds nothing
#   never      nothing does, so it is repeated only if it certainly had no effect
Repeat = Literal["harmless", "keyed", "deleting", "never"]

# The planner remembers an Idempotency-Key for ten minutes.
_KEY_IS_GOOD_SECONDS = 480
_MOST_NEW_KEYS = 3
_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 2.0
_CONNECT_SECONDS = 5.0
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_PAGE = 100
_LARGEST_OFFSET = 10_000
_MOST_WARNINGS = 1000
# Waits may take half of a client's connections. Any more of them poll, so that other requests are not kept out.
_MOST_HELD = 50


def segment(name: str) -> str:
    """Return a name or id as one segment of a path."""
    if not isinstance(name, str) or not name:
        raise InvalidInput(f"a name or id must be a string that is not empty, not {name!r}")
    escaped = quote(name, safe="", errors="surrogatepass")
    return escaped.replace(".", "%2E") if name in (".", "..") else escaped


def given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _offered_key(error: TickwheelError) -> str | None:
    return error.details.get("idempotency_key") if isinstance(error.details, dict) else None


class Planner:
    def __init__(self, address: Address, timeout: float, retry_seconds: float) -> None:
        if not (0 < timeout < math.inf and retry_seconds >= 0):
            raise InvalidInput("timeout must be above 0 seconds, and retry_seconds at least 0")
        self.address = address
        self._timeout = timeout
        self.retry_seconds = retry_seconds
        self._holds: list[None] = []
        self._warned: set[str] = set()

    def get(self, model: type[Model], path: str, *, deadline: float | None = None) -> Steps[Model]:
        return self._as_model(model, (yield from self.call("GET", path, repeat="harmless", deadline=deadline)))

    def get_when_ended(
        self, model: type[Model], path: str, hold: float, deadline: float | None
    ) -> Steps[tuple[Model, bool]]:
        """Ask the planner to hold its answer for up to `hold` seconds. Also returns whether it did."""
        # Threads can count in a list without a lock, which could not be pickled.
        if is_held := hold > 0 and len(self._holds) < _MOST_HELD:
            self._holds.append(None)
        try:
            response = yield from self._exchange("GET", path, None, "harmless", deadline, hold * is_held, is_held)
        finally:
            if is_held:
                self._holds.pop()
        return self._as_model(model, self._as_json(response)), "Preference-Applied" in response.headers

    def stream_request(self, path: str, read_seconds: float) -> httpx.Request:
        request = self._request("GET", path, None, "harmless")
        connect = min(self._timeout, _CONNECT_SECONDS)
        request.extensions["timeout"] = httpx.Timeout(self._timeout, connect=connect, read=read_seconds).as_dict()
        return request

    def get_list(self, model: type[Model], path: str) -> Steps[list[Model]]:
        """Read a list that comes whole."""
        return [self._as_model(model, row) for row in (yield from self.call("GET", path, repeat="harmless"))]

    def change(
        self, model: type[Model], method: str, path: str, body: Any = None, *, repeat: Repeat, wait_seconds: float = 0
    ) -> Steps[Model]:
        reply = yield from self.call(method, path, body, repeat=repeat, wait_seconds=wait_seconds)
        return self._as_model(model, reply)

    def pages(
        self, model: type[Model], path: str, limit: int | None = None, offset: int = 0, **filters: Any
    ) -> Steps[list[Model]]:
        """Read up to `limit` rows of a list, or all of them, a page at a time."""
        rows: list[Model] = []
        ids_seen: set[str] = set()
        # The API accepts no larger offset, so any rows beyond it are read and discarded.
        offset, skip = min(offset, _LARGEST_OFFSET), max(0, offset - _LARGEST_OFFSET)
        start: dict[str, Any] = {"offset": offset}
        while limit is None or len(rows) < limit:
            size = _PAGE if limit is None else min(_PAGE, skip + limit - len(rows))
            query = urlencode(given(**filters, limit=size, **start), doseq=True, errors="surrogatepass")
            response = yield from self._exchange("GET", f"{path}?{query}", None, "harmless")
            page = self._as_json(response)
            if path == "/jobs":
                # A job that was scheduled far ahead and is then cancelled moves down the list, and is met again.
                page = [row for row in page if row["id"] not in ids_seen]
                ids_seen.update(row["id"] for row in page)
            rows += [self._as_model(model, row) for row in page[skip:]]
            if response.headers.get("X-Has-More") != "true":
                break
            offset, skip = offset + size, max(0, skip - len(page))
            # A planner of an earlier release gives no cursor.
            start = {"cursor": cursor} if (cursor := response.headers.get("X-Next-Cursor")) else {"offset": offset}
        return rows

    def call(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        repeat: Repeat,
        deadline: float | None = None,
        wait_seconds: float = 0,
    ) -> Steps[Any]:
        """Send `body`, encoded already if it is bytes, and return the reply's JSON.

        `deadline`, on the monotonic clock, takes the place of `retry_seconds`. `wait_seconds` is how long the planner
        has been asked to hold the request.
        """
        content = body if body is None or isinstance(body, bytes) else encode_python(body, "the request")
        response = yield from self._exchange(method, path, content, repeat, deadline, wait_seconds)
        # A reply with no body has its warnings in a header.
        if warnings := response.headers.get("X-Warnings"):
            with suppress(ValueError):
                self.warn({"warnings": orjson.loads(warnings)})
        return None if response.status_code == httpx.codes.NO_CONTENT else self._as_json(response)

    def warn(self, reply: Mapping[str, Any]) -> None:
        """Log a reply's warnings, each only once, for operations that return just an id."""
        for warning in reply.get("warnings", ()):
            if warning not in self._warned:
                # Some warnings name a job, so there is no end to them.
                if len(self._warned) >= _MOST_WARNINGS:
                    self._warned.clear()
                self._warned.add(warning)
                log.warning("%s", warning)

    def _exchange(
        self,
        method: str,
        path: str,
        content: bytes | None,
        repeat: Repeat,
        deadline: float | None = None,
        wait_seconds: float = 0,
        prefers_wait: bool = False,
    ) -> Steps[httpx.Response]:
        timeout = self._timeout + wait_seconds
        request = self._request(method, path, content, repeat)
        key_expires_at = time.monotonic() + _KEY_IS_GOOD_SECONDS if repeat == "keyed" else math.inf
        give_up_at, pause, may_be_done = deadline, _FIRST_PAUSE_SECONDS, False
        new_keys = _MOST_NEW_KEYS
        while True:
            seconds_left = math.inf if deadline is None else max(0, deadline - time.monotonic())
            if prefers_wait:
                # A planner of the first release ignores this header.
                request.headers["Prefer"] = f"wait={min(wait_seconds, seconds_left):.3f}"
            timeout = min(timeout, seconds_left + 1 if prefers_wait else max(1.0, seconds_left))
            request.extensions["timeout"] = httpx.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)).as_dict()
            outcome = yield request
            if isinstance(outcome, httpx.Response):
                if outcome.is_success:
                    return outcome
                error, asked_to_wait = error_of_response(outcome, self.address.url), retry_after(outcome)
            else:
                cause = str(outcome) or type(outcome).__name__
                error, asked_to_wait = Unavailable(f"no reply from Tickwheel at {self.address.url}: {cause}"), 0

            if isinstance(error, NotFound) and repeat == "deleting" and may_be_done:
                return httpx.Response(httpx.codes.NO_CONTENT)
            # A quota error is not retried, because waiting may never make room: a bulk can be larger than the whole
            # quota.
            if not isinstance(error, Unavailable | RateLimited) or error.code == "QUOTA_EXCEEDED":
                raise error
            # The planner stored nothing, and offers a key that avoids an absent part of Redis. After an earlier try
            # that may have been stored, only the same key can prevent a second job.
            if repeat == "keyed" and not may_be_done and new_keys and (key := _offered_key(error)):
                request.headers["Idempotency-Key"], new_keys = key, new_keys - 1
                continue
            may_be_done |= isinstance(error, Unavailable) and not isinstance(outcome, _NOT_SENT)
            # The retry time is counted from the first failure, so that a request that timed out is tried again too.
            give_up_at = time.monotonic() + self.retry_seconds if give_up_at is None else give_up_at
            seconds_left = min(give_up_at, key_expires_at) - time.monotonic()
            if seconds_left <= asked_to_wait or (may_be_done and repeat == "never"):
                if may_be_done and method != "GET":
                    error.add_note("The request may have been carried out all the same.")
                raise error
            yield min(seconds_left, asked_to_wait + pause * random.uniform(0.5, 1))
            pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)

    def _request(self, method: str, path: str, content: bytes | None, repeat: Repeat) -> httpx.Request:
        # A client that was made as its module was imported has found `up` before any test began.
        if not self.address.was_named:
            refuse_inside_local_job("TICKWHEEL_URL")
        headers = {"Authorization": f"Bearer {self.address.api_key}", "User-Agent": f"tickwheel/{__version__}"}
        if method == "GET":
            headers["X-Follows-Cursor"] = "true"
        if content is not None:
            headers["Content-Type"] = "application/json"
        if repeat == "keyed":
            headers["Idempotency-Key"] = secrets.token_hex(16)
            headers |= current_trace()
        try:
            return httpx.Request(method, f"{self.address.url}/api/v1{path}", headers=headers, content=content)
        except httpx.InvalidURL as error:
            raise InvalidInput(f"a name or filter does not fit in a URL: {error}") from None

    def _as_json(self, response: httpx.Response) -> Any:
        try:
            return orjson.loads(response.content)
        except ValueError:
            raise TickwheelError(f"{self.address.url} did not answer with JSON; is it a Tickwheel planner?") from None

    def _as_model(self, model: type[Model], reply: Any) -> Model:
        try:
            return model.model_validate(reply)
        except ValueError as error:
            raise TickwheelError(f"the reply from {self.address.url} is not a {model.__name__}") from error
