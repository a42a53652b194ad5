"""A producer's way to the planners: it repeats a request, at one after another, until it has an answer."""

import time
from collections.abc import Sequence
from typing import Any

import httpx
import orjson

from loadtest.chaos.ledger import Ledger, now
from loadtest.chaos.notes import Trouble
from loadtest.chaos.waiting import PATIENCE_SECONDS, GaveUp

# A request may be made as the longest fault begins, which is a failover that the sentinels have to be told to make.
REQUEST_PATIENCE_SECONDS = 3 * PATIENCE_SECONDS


class Api:
    def __init__(self, ports: Sequence[int], key: str, ledger: Ledger, timeout: float) -> None:
        self._urls = [f"http://127.0.0.1:{port}/api/v1" for port in ports]
        self._ledger = ledger
        self._turn = 0
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        self._http = httpx.Client(headers=headers, timeout=timeout, trust_env=False)

    def close(self) -> None:
        self._http.close()

    def get(self, path: str) -> Any:
        return self.call("GET", path).raise_for_status().json()

    def call(self, method: str, path: str, body: object = None, idempotency_key: str = "") -> httpx.Response:
        content = None if body is None else orjson.dumps(body)
        headers = {"Idempotency-Key": idempotency_key} if idempotency_key else {}
        deadline, failure = time.monotonic() + REQUEST_PATIENCE_SECONDS, ""
        while time.monotonic() < deadline and not self._http.is_closed:
            url = self._urls[self._turn % len(self._urls)]
            try:
                reply = self._http.request(method, url + path, content=content, headers=headers)
            except httpx.TransportError as error:
                failure = repr(error)
            else:
                if reply.status_code < 500:
                    return reply
                failure = reply.text
                if reply.status_code != 503 and not _is_from_outdated_planner(failure):
                    self._ledger.note(Trouble(f"{method} {path} answered {reply.status_code}: {failure}", now()))
            self._turn += 1
            time.sleep(0.1)
        raise GaveUp(f"no planner answered {method} {path} in {REQUEST_PATIENCE_SECONDS:g} s: {failure}")


def _is_from_outdated_planner(failure: str) -> bool:
    """Format 2 refuses the last release's scripts so. This release names the Lua file instead of `user_script`."""
    return "WRONGTYPE" in failure and "@user_script" in failure
