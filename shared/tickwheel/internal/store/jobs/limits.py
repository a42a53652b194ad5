"""The limits under which scripts make jobs, and the errors for their refusals."""

from tickwheel.errors import RateLimited, TickwheelError, Unavailable
from tickwheel.internal.model.settings import Settings

KEEP_REQUEST_MS = 600_000


def outbox_limit(settings: Settings) -> int:
    return max(1, settings.max_unrelayed_events // settings.shards)


def limit_arguments(settings: Settings) -> dict[str, int]:
    return {
        "outbox_limit": outbox_limit(settings),
        "keep_request_ms": KEEP_REQUEST_MS,
        "request_room": max(1, settings.max_request_keys_bytes // settings.shards),
    }


def over_limit(word: bytes) -> TickwheelError:
    """Return the error for a script's reply "no_room" or "backlog"."""
    if word == b"no_room":
        return RateLimited(
            "the tenant has sent too many requests with an Idempotency-Key in the last ten minutes "
            "(TICKWHEEL_MAX_REQUEST_KEYS_BYTES); submit jobs in bulk, or wait"
        )
    return Unavailable("too many audit events await Kafka (TICKWHEEL_MAX_UNRELAYED_EVENTS); check the dispatchers")
