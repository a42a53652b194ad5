"""What a submit returns."""

from collections.abc import Mapping
from typing import Any


class JobId(str):
    """A job's id, which also says what the submit did.

    `created` is False if no job was made, because an earlier one has the same `idempotency_key` or was debounced.
    `status` is the job's at that moment, or `unknown` if it has ended and is no longer in Redis.
    """

    # These are on the class, so that the id of a new job needs no dict of its own.
    created: bool = True
    status: str = "scheduled"


def job_id_in(reply: Mapping[str, Any], field: str) -> JobId:
    id = JobId(reply[field])
    if not reply["created"]:
        # The client repeats a request whose reply was lost, and the job is then still this call's own.
        id.created, id.status = reply.get("replayed", False), reply.get("status", "unknown")
    return id
