"""Whether a service is making progress, and the routes that say so."""

import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import orjson
from prometheus_client import REGISTRY
from prometheus_client.core import Metric

from tickwheel import __version__
from tickwheel.internal.runtime.metrics import CLUSTER_REGISTRY
from tickwheel.internal.runtime.scrapes import encode_metrics, may_scrape

PATHS = ("/health/live", "/health/ready", "/health", "/metrics")
# A duty's next pass may be this late before the service counts as stuck.
_SLACK_SECONDS = 3.0


class Answer(NamedTuple):
    status: int
    content_type: str
    body: bytes

    @property
    def headers(self) -> dict[str, str]:
        return {"Content-Type": self.content_type} | ({"WWW-Authenticate": "Bearer"} if self.status == 401 else {})


class Health:
    """Ready means that every duty has had a recent successful pass, not merely that the process runs."""

    asks_others = False

    def __init__(self, service: str, metrics_key: str = "") -> None:
        self.service = service
        self.is_stopping = False
        # This says what is wrong with Redis without making the service unready.
        self.redis_warnings: Callable[[], list[str]] = list
        # While this is true, a blocked event loop is no sign that the process hangs.
        self.runs_users_code: Callable[[], bool] = lambda: False
        self._metrics_key = metrics_key
        self._started = time.monotonic()
        self._deadlines: dict[str, float] = {}
        self._conditions: dict[str, Callable[[], bool]] = {}
        self._warnings: dict[str, str] = {}

    def expect(self, duty: str) -> None:
        self._deadlines.setdefault(duty, 0.0)

    def progressed(self, duty: str, next_in_seconds: float) -> None:
        self._deadlines[duty] = time.monotonic() + next_in_seconds + _SLACK_SECONDS

    def failed(self, duty: str) -> None:
        """Record a failed pass. The duty must now succeed within `_SLACK_SECONDS`, however long its last pause was."""
        self._deadlines[duty] = min(self._deadlines[duty], time.monotonic() + _SLACK_SECONDS)

    def require(self, name: str, condition: Callable[[], bool]) -> None:
        self._conditions[name] = condition

    def warn(self, name: str, cause: str | None) -> None:
        """Show a fault that the service works around, and so stays ready through. None withdraws it."""
        self._warnings = {key: text for key, text in (self._warnings | {name: cause}).items() if text is not None}

    def checks(self) -> dict[str, bool]:
        now = time.monotonic()
        checks = {duty: now < deadline for duty, deadline in self._deadlines.copy().items()}
        checks |= {name: condition() for name, condition in self._conditions.copy().items()}
        return checks or {"start": False}

    def is_ready(self) -> bool:
        return not self.is_stopping and all(self.checks().values())

    def reported_checks(self) -> dict[str, bool]:
        return self.checks()

    def reported_metrics(self) -> Iterable[Metric]:
        return REGISTRY.collect()

    def may_block(self, path: str) -> bool:
        """Return whether to answer off the event loop. A scrape needs that loop free to read the cluster's gauges."""
        return path == "/metrics" or (self.asks_others and path != "/health/live")

    def answer(self, path: str, headers: Mapping[str, str]) -> Answer:
        """`headers` has lower-case names."""
        if path == "/metrics":
            if refusal := self._refuse_scrape(headers):
                return refusal
            families = [*self.reported_metrics(), *CLUSTER_REGISTRY.collect()]
            return Answer(200, *encode_metrics(families, headers.get("accept", "")))
        if path == "/health/live":
            return _json(200, {"status": "ok"})
        if path not in PATHS:
            return _json(404, {"code": "NOT_FOUND", "message": f"this port serves {', '.join(PATHS)}", "details": None})
        checks = self.reported_checks()
        status = "stopping" if self.is_stopping else "ok" if all(checks.values()) else "unavailable"
        report = {
            "status": status,
            "service": self.service,
            "version": __version__,
            "uptime_seconds": int(time.monotonic() - self._started),
            "checks": checks,
            "warnings": [*self._warnings.values(), *self.redis_warnings()],
        }
        return _json(200 if status == "ok" else 503, report)

    def _refuse_scrape(self, headers: Mapping[str, str]) -> Answer | None:
        if may_scrape(headers.get("authorization", ""), self._metrics_key):
            return None
        message = "send the value of TICKWHEEL_METRICS_KEY, in the header 'Authorization: Bearer KEY'"
        return _json(401, {"code": "UNAUTHORIZED", "message": message, "details": None})


def _json(status: int, body: dict[str, Any]) -> Answer:
    return Answer(status, "application/json", orjson.dumps(body))
