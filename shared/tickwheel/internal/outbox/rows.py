"""A row of the outbox, and what the relay needs of the table, which SQLAlchemy and Django each provide."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypedDict
from uuid import uuid4

import orjson

from tickwheel.client.fields import encode_job
from tickwheel.internal.model.fields import DEFAULT_TENANT
from tickwheel.internal.model.job_body import encode_body
from tickwheel.internal.model.job_spec import ordered_key_of, validate_job
from tickwheel.internal.model.queue_ids import queue_id_of
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.model.topic_names import jobs_topic

TABLE = "tickwheel_outbox"
INDEX = "tickwheel_outbox_order"


class NewRow(TypedDict):
    job: str
    ordered_key: str | None


class Row(NamedTuple):
    id: int
    job: str
    accepted: bool
    error: str | None


class Rows(Protocol):
    """Each call is a transaction of its own, and raises `Unavailable` if the database fails."""

    def next_rows(self, limit: int, retry_by: int) -> list[Row]:
        """Return rows by id: those with no error, and those whose `retry_at` is no later than `retry_by`.

        A row is left out while an earlier one of its `ordered_key` has a later `retry_at` than that.
        """

    def accept(self, ids: Sequence[int]) -> None:
        """Note that these rows' jobs exist, and clear their errors."""

    def refuse(self, ids: Sequence[int], error: str, retry_at: int | None) -> None:
        """Give rows an error, unless another relay has had them accepted."""

    def delete(self, ids: Sequence[int]) -> None: ...

    def count_refused(self) -> int:
        """Count the rows that have an error."""


def new_idempotency_key() -> str:
    return f"outbox-{uuid4().hex}"


class RowMaker:
    """Checks jobs as the planner would, so that bad input raises in the caller rather than in the relay."""

    def __init__(self) -> None:
        self._settings = Settings.from_env(os.environ)

    def make(self, job: Mapping[str, Any]) -> tuple[NewRow, str]:
        """Return a job's row and its idempotency key."""
        # What is checked is the JSON that the planner will read, not the Python that it was made from.
        fields = orjson.loads(encode_job(job))
        if fields.get("idempotency_key") is None:
            fields["idempotency_key"] = new_idempotency_key()
        spec = validate_job(fields)
        queue_name, _, _ = encode_body(spec, self._settings)
        jobs_topic(self._settings.namespace, queue_id_of(DEFAULT_TENANT, queue_name))
        return NewRow(job=orjson.dumps(fields).decode(), ordered_key=ordered_key_of(spec)), fields["idempotency_key"]
