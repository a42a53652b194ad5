"""Sending any number of jobs, workflows or schedules in batches, and keeping account of each one."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal, TypeVar

from tickwheel.client.planner import Planner, Repeat, Steps
from tickwheel.client.refusals import error_of_item
from tickwheel.errors import BulkError, Conflict, InvalidInput, TickwheelError, TooLarge
from tickwheel.job_id import job_id_in

# Both are well under the planner's limits, so that one request never holds it up for long.
_MOST_ITEMS = 5000
_MOST_BYTES = 4 * 1024 * 1024
_ERRORS_QUOTED = 3

Item = TypeVar("Item")
# A batch holds each item's index among all the items, and its JSON.
_Batch = list[tuple[int, bytes]]


class Bulk:
    """One call of `submit_many`, `submit_workflows` or `put_schedules`."""

    def __init__(self, planner: Planner, noun: Literal["jobs", "workflows", "schedules"], repeat: Repeat) -> None:
        self._planner = planner
        self._noun = noun
        self._repeat: Repeat = repeat
        self._ids: list[Any] = []
        self._errors: dict[int, TickwheelError] = {}

    def send(self, items: Iterable[Item], encode: Callable[[Item], bytes]) -> Steps[list[Any]]:
        if isinstance(items, Mapping):
            raise InvalidInput(f"give a list of {self._noun}, not a single dict")
        try:
            for batch in self._batches(items, encode):
                yield from self._send_batch(batch)
        except Exception as cause:
            # The caller must still get the ids accepted so far, after an outage or an error in its own iterable.
            if not any(self._ids):
                raise
            error = cause if isinstance(cause, TickwheelError) else TickwheelError(repr(cause))
            self._errors = {index: self._errors.get(index, error) for index, id in enumerate(self._ids) if not id}
            message = f"stopped after {len(self._ids) - len(self._errors):,} {self._noun} were accepted: {error}"
            raise BulkError(message, ids=self._ids, errors=self._errors) from cause
        if self._errors:
            raise self._refusal()
        return self._ids

    def _batches(self, items: Iterable[Item], encode: Callable[[Item], bytes]) -> Iterator[_Batch]:
        batch: _Batch = []
        size = 0
        for index, item in enumerate(items):
            self._ids.append(None)
            try:
                encoded = encode(item)
            except InvalidInput as error:
                self._errors[index] = error
                continue
            batch.append((index, encoded))
            size += len(encoded)
            if len(batch) == _MOST_ITEMS or size >= _MOST_BYTES:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def _send_batch(self, batch: _Batch) -> Steps[None]:
        body = b'{"%b":[%b]}' % (self._noun.encode(), b",".join([encoded for _, encoded in batch]))
        try:
            reply = yield from self._planner.call("POST", f"/{self._noun}/bulk", body, repeat=self._repeat)
        except TooLarge as error:
            # The planner, or a proxy before it, takes less than we thought, or one item is huge.
            if len(batch) == 1 and self._noun == "workflows":
                yield from self._send_alone(*batch[0])
            elif len(batch) == 1:
                self._errors[batch[0][0]] = error
            else:
                yield from self._send_batch(batch[: len(batch) // 2])
                yield from self._send_batch(batch[len(batch) // 2 :])
            return
        self._planner.warn(reply)
        for success in reply["succeeded"]:
            self._ids[batch[success["index"]][0]] = self._id_in(success)
        for failure in reply["failed"]:
            self._errors[batch[failure["index"]][0]] = error_of_item(failure)

    def _send_alone(self, index: int, workflow: bytes) -> Steps[None]:
        """A workflow may be far larger than an entry of a bulk."""
        try:
            reply = yield from self._planner.call("POST", "/workflows", workflow, repeat=self._repeat)
        except (InvalidInput, Conflict) as error:
            self._errors[index] = error
        else:
            self._planner.warn(reply)
            self._ids[index] = reply["workflow_id"]

    def _id_in(self, success: Mapping[str, Any]) -> Any:
        if self._noun == "jobs":
            return job_id_in(success, "job_id")
        return success["workflow_id" if self._noun == "workflows" else "job_id"]

    def _refusal(self) -> BulkError:
        errors = dict(sorted(self._errors.items()))
        quoted = "; ".join(f"[{index}] {errors[index]}" for index in list(errors)[:_ERRORS_QUOTED])
        message = f"{len(errors):,} of {len(self._ids):,} {self._noun} were refused: {quoted}"
        return BulkError(message, ids=self._ids, errors=errors)
