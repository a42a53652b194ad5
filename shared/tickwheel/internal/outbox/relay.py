"""Moving committed rows to the planner, each as exactly one job.

A row goes through four steps, and a relay may die after any of them:

1. Its job is submitted, with its idempotency key *held*: the planner remembers the key for as long as it takes.
2. The row is marked as accepted. Until now any relay might submit it again, and from now on none will.
3. The key is released, to expire like any other. That still covers a relay which read the row before the mark.
4. The row is deleted.

Each step is safe to repeat, so relays take no locks, and one that hangs holds up nobody. They keep no position in the
table either: a transaction that commits late has a lower id than rows that have already gone.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import orjson

from tickwheel.client.blocking import Client
from tickwheel.client.refusals import error_of_item
from tickwheel.errors import RateLimited, TickwheelError, TooLarge, Unavailable
from tickwheel.internal.outbox.rows import TABLE, Row, Rows
from tickwheel.internal.runtime.logs import escape_controls

log = logging.getLogger("tickwheel.relay")

# Within these, a shard stores its part of a bulk in one write, so an outage cannot let a key's later job in first.
_MOST_ROWS = 500
_MOST_CHARACTERS = 1_000_000
RETRY_SECONDS = 10


class Relay:
    def __init__(self, rows: Rows, client: Client, clock: Callable[[], float] = time.time) -> None:
        self._rows = rows
        self._client = client
        self._clock = clock
        self._limit = _MOST_ROWS
        self._retry_by = int(clock())

    def check_access(self) -> None:
        """Raise unless the planner takes the API key, so that a wrong one is not found only at the first row."""
        self._release([])

    def run_once(self) -> bool:
        """Move one batch, and tell whether there was one."""
        rows = self._rows.next_rows(self._limit, self._retry_by)
        if len(rows) < self._limit:
            # Retries wait until the relay has caught up, or enough of them would keep it from ever reaching new rows.
            self._retry_by = int(self._clock())
        self._finish([row for row in rows if row.accepted])
        unsent = [row for row in rows if not row.accepted and self._is_readable(row)]
        if batch := _within_size(unsent):
            self._send(batch)
        return bool(rows)

    def _send(self, batch: list[Row]) -> None:
        jobs = [orjson.Fragment(row.job) for row in batch]
        try:
            reply = self._post("/jobs/bulk", {"jobs": jobs, "hold_idempotency_keys": True})
        except (TooLarge, RateLimited) as error:
            if isinstance(error, RateLimited) and (error.code != "QUOTA_EXCEEDED" or len(batch) == 1):
                raise
            if len(batch) == 1:
                self._refuse([(batch[0], error.message, False)])
            # A bulk is refused whole, and a smaller one may fit.
            self._limit = max(1, len(batch) // 2)
            return
        # Following the batch's size keeps large rows from being read many times over before their turn.
        self._limit = min(_MOST_ROWS, 2 * len(batch))
        self._client._planner.warn(reply)

        accepted = [batch[each["index"]] for each in reply["succeeded"]]
        if accepted:
            self._rows.accept([row.id for row in accepted])
        refusals, outage = [], None
        for failure in reply["failed"]:
            if (
                isinstance(cause := error_of_item(failure), Unavailable | RateLimited)
                or cause.code == TickwheelError.code
            ):
                outage = cause
            else:
                refusals.append((batch[failure["index"]], cause.message, failure.get("temporary", False)))
        self._refuse(refusals)
        self._finish(accepted)
        if outage:
            raise outage

    def _finish(self, accepted: list[Row]) -> None:
        if accepted:
            self._release([orjson.loads(row.job) for row in accepted])
            self._rows.delete([row.id for row in accepted])
            log.debug("rows relayed: %d", len(accepted))

    def _release(self, jobs: list[dict[str, Any]]) -> None:
        keys = [{"key": job.get("key"), "idempotency_key": job["idempotency_key"]} for job in jobs]
        self._post("/idempotency-keys/release", {"keys": keys})

    def _refuse(self, refusals: list[tuple[Row, str, bool]]) -> None:
        ids = defaultdict(list)
        for row, message, is_temporary in refusals:
            ids[error := escape_controls(message), is_temporary].append(row.id)
            if not is_temporary:
                log.error("row %d of %s was refused, and is kept: %s", row.id, TABLE, error)
            elif error != row.error:
                log.warning("row %d of %s was refused, and will be tried again: %s", row.id, TABLE, error)
        for (error, is_temporary), some in ids.items():
            self._rows.refuse(some, error, int(self._clock()) + RETRY_SECONDS if is_temporary else None)

    def _is_readable(self, row: Row) -> bool:
        """Refuse a row that an edit by hand has broken, since it would spoil the whole bulk."""
        try:
            if orjson.loads(row.job)["idempotency_key"]:
                return True
        except (ValueError, KeyError, TypeError):
            pass
        self._refuse([(row, "the column `job` must hold a JSON object with an idempotency_key", False)])
        return False

    def _post(self, path: str, body: dict[str, Any]) -> Any:
        return self._client._run(self._client._planner.call("POST", path, orjson.dumps(body), repeat="harmless"))


def _within_size(rows: list[Row]) -> list[Row]:
    """Return the first rows that fit in one bulk: always at least one, if there are any."""
    fitting = sum(size <= _MOST_CHARACTERS for size in accumulate(len(row.job) for row in rows))
    return rows[: max(1, fitting)]
