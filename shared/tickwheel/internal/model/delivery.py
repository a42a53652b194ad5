"""A job on its way to an executor, and the Kafka record that carries it."""

from functools import lru_cache
from typing import Any

import orjson

from tickwheel.internal.model.fields import format_utc
from tickwheel.internal.model.job_spec import DEFAULT_TIMEOUT_SECONDS

# This is the version of Kafka's records. Both stored formats use it, since a reader ignores unknown fields.
FORMAT_VERSION = 1
_RECORD = b'{"v":1,"id":"%%b","dispatch":%d,"attempt":%d,"retry_count":%d,"due_ms":%d,"scheduled_ms":%d,"job":%%b}'
# This is cached because jobs that fall due together share their nominal time.
_format_nominal = lru_cache(maxsize=256)(format_utc)


class UnreadableRecord(Exception):
    pass


class Delivery:
    """All that is needed to run a job. It is valid for as long as `dispatch` is still the job's dispatch number."""

    __slots__ = (
        *("attempt", "body", "dispatch", "due_ms", "id", "retry_count", "scheduled_ms"),
        *("offset", "shard", "state", "unsettled"),
    )
    # These three are set only on a delivery that came through Kafka. Its offset is removed from `unsettled` once the
    # job is claimed or dropped.
    shard: int
    offset: int
    unsettled: set[int]
    # This is the job's packed state. It is set only on a delivery that was claimed straight from Redis.
    state: bytes

    def __init__(
        self,
        id: str,
        dispatch: int,
        attempt: int,
        retry_count: int,
        due_ms: int,
        scheduled_ms: int,
        body: dict[str, Any],
    ) -> None:
        self.id = id
        self.dispatch = dispatch
        self.attempt = attempt
        self.retry_count = retry_count
        self.due_ms = due_ms
        self.scheduled_ms = scheduled_ms
        self.body = body

    @property
    def timeout_seconds(self) -> float:
        seconds: float = self.body.get("timeout_seconds", DEFAULT_TIMEOUT_SECONDS)
        return seconds

    @property
    def holds_key(self) -> bool:
        return "key" in self.body and self.body.get("overlap") != "allow"

    @property
    def idempotency_key(self) -> str | None:
        """Return the producer's key, or for an occurrence its schedule and nominal time."""
        if "schedule_id" in self.body:
            return f"{self.body['schedule_id']}:{_format_nominal(self.scheduled_ms)}"
        return self.body.get("idempotency_key")


def record_template(dispatch: int, attempt: int, retry_count: int, due_ms: float, scheduled_ms: float) -> bytes:
    """Return a record that lacks only `% (id, body)`."""
    return _RECORD % (dispatch, attempt, retry_count, due_ms, scheduled_ms)


def decode_record(value: bytes | None, shards: int) -> Delivery:
    try:
        record = orjson.loads(value or b"")
        if record["v"] != FORMAT_VERSION:
            raise UnreadableRecord(f"its format is {record['v']!r:.20}, and this release reads {FORMAT_VERSION}")
        id, dispatch, due_ms, body = record["id"], record["dispatch"], record["due_ms"], record["job"]
        delivery = Delivery(
            id, dispatch, record["attempt"], record["retry_count"], due_ms, record["scheduled_ms"], body
        )
        numbers = dispatch + due_ms + delivery.attempt + delivery.retry_count + delivery.scheduled_ms
        is_typed = type(id) is str and type(body["type"]) is str and type(numbers) is int
        delivery.shard = int(id[20:23], 16)
        if is_typed and len(id) == 36 and 0 <= delivery.shard < shards:
            return delivery
    except (ValueError, KeyError, TypeError):
        pass
    raise UnreadableRecord("it is not a job record")
