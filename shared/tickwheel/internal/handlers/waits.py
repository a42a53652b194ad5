"""What a handler asks to wait for, and the exception that ends its attempt until then."""

import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

import orjson

from tickwheel.errors import Abort, ChildFailed, InvalidInput
from tickwheel.internal.model.fields import due_ms
from tickwheel.internal.model.job_spec import validate_job
from tickwheel.internal.model.values import encode_python
from tickwheel.internal.model.workflow_spec import Member, check_member_options, check_size

Duration = float | timedelta | datetime
_LONGEST_SECONDS = 3660 * 86_400
_MOST_DESCRIBED = 3


class Wait(NamedTuple):
    kind: Literal["sleep", "signal", "children"]
    name: str
    # This may have `ms` from when the wait first began, or the time `at`.
    times: dict[str, int]
    # These are the JSON of the children's shared fields, and of their payloads.
    children: tuple[bytes, bytes] = (b"", b"")
    is_one_child: bool = False

    @property
    def field(self) -> str:
        return f"{self.kind}:{self.name}"

    def describe(self) -> str:
        what = {"sleep": "the end of the sleep", "signal": "the signal", "children": "the children"}[self.kind]
        return f"{'the child' if self.is_one_child else what} {self.name!r}"


class Suspended(BaseException):
    """Ends an attempt until one of its waits is over. It is no `Exception`, so that handlers do not catch it."""

    def __init__(self, waits: Sequence[Wait]) -> None:
        super().__init__(waits)
        self.waits = waits

    def __str__(self) -> str:
        others = len(self.waits) - _MOST_DESCRIBED
        named = " and ".join(wait.describe() for wait in self.waits[:_MOST_DESCRIBED])
        return f"waiting for {named}" + (f" and {others} more" if others > 0 else "")


def times_of(name: str, length: Duration) -> dict[str, int]:
    """A length of time below zero, like a time in the past, is over at once."""
    try:
        if isinstance(length, datetime):
            return {"at": due_ms(length)}
        seconds = length.total_seconds() if isinstance(length, timedelta) else length
        if isinstance(seconds, bool) or not isinstance(seconds, int | float) or not seconds <= _LONGEST_SECONDS:
            raise InvalidInput(f"give up to ten years as seconds, a timedelta or an aware datetime, not {length!r:.80}")
    except InvalidInput as error:
        raise Abort(f"the wait {name!r}: {error}") from None
    return {"ms": math.ceil(max(0, seconds) * 1000)}


def children_of(name: str, fields: bytes, payloads: Iterable[Any], is_one: bool) -> Wait:
    if isinstance(payloads, str | bytes | Mapping):
        raise Abort(f"the wait {name!r} needs a list of payloads, not one {type(payloads).__name__}")
    try:
        return Wait("children", name, {}, (fields, encode_python(list(payloads), "a payload")), is_one)
    except InvalidInput as error:
        raise Abort(f"the wait {name!r}: {error}") from None


def read_children(wait: Wait, queue_name: str, held_keys: Sequence[str], most: int) -> list[Member]:
    """Check a wait's children. `held_keys` are the `ordered` keys that their ancestors keep meanwhile."""
    spec, payloads = validate_job(orjson.loads(wait.children[0])), orjson.loads(wait.children[1])
    check_size(len(payloads), most)
    check_member_options(spec)
    if spec.get("key") in held_keys and spec.get("overlap") != "allow":
        raise InvalidInput(f"key: a child could never get {spec['key']!r}, which its `ordered` parent keeps meanwhile")
    spec["queue_name"] = spec.get("queue_name") or queue_name
    return [Member(str(index), spec | {"payload": payload}) for index, payload in enumerate(payloads)]


def child_failed(wait: Wait, count: int, job_id: str, ending: str, failures: dict[int, str]) -> ChildFailed:
    reason = next(iter(failures.values()))
    which = (
        f"the child {wait.name!r}"
        if wait.is_one_child
        else f"{len(failures):,} of the {count:,} children {wait.name!r}"
    )
    message = f"{which} did not complete; job {job_id} ended as {ending}: {reason}"
    return ChildFailed(message, job_id=job_id, ending=ending, failures=failures)
