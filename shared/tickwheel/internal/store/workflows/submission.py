"""Storing a workflow and starting it: for a producer, for a job that calls children, or for a schedule."""

import asyncio
import itertools
import random
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import orjson

from tickwheel.errors import Conflict, LeaseLost, RateLimited, TickwheelError, Unavailable
from tickwheel.internal.model.queue_ids import split_queue_id
from tickwheel.internal.model.values import encode_value, too_many_waits
from tickwheel.internal.model.workflow_spec import Member, WorkflowSpec, read_members, validate_workflow
from tickwheel.internal.store.cluster.queues import Queues
from tickwheel.internal.store.format.stored_format import StoredFormat
from tickwheel.internal.store.ids import digest, id_tail, shard_for, shard_of
from tickwheel.internal.store.jobs.limits import limit_arguments, over_limit
from tickwheel.internal.store.jobs.submission import Request
from tickwheel.internal.store.redis.shards import Shards
from tickwheel.internal.store.workflows.batched_calls import BatchedCalls
from tickwheel.internal.store.workflows.courier import Courier
from tickwheel.internal.store.workflows.new_workflow import NewWorkflow, parts_in_a_script, prepare_jobs

_STARTER_WAIT = "children:workflow"
_MEMBERS_IN_A_ROUND = 250


class Started(NamedTuple):
    id: str
    created: bool


class WorkflowSubmission:
    def __init__(self, shards: Shards, stored_format: StoredFormat, queues: Queues, courier: Courier) -> None:
        self._shards = shards
        self._format = stored_format
        self._queues = queues
        self._courier = courier
        self._parts = BatchedCalls(self._put_parts)
        self._turns = itertools.count(random.randrange(shards.count))

    async def prepare(
        self, tenant: str, spec: WorkflowSpec, queue_name: str | None = None, is_idempotent: bool = False
    ) -> NewWorkflow:
        """Check a workflow and make it ready to store. `queue_name` is for the members that name none."""
        settings = self._shards.settings
        members = read_members(spec.jobs, settings.max_workflow_jobs)
        for member in members if queue_name else ():
            member.job["queue_name"] = member.job.get("queue_name") or queue_name
        metadata = orjson.Fragment(encode_value(spec.metadata, "metadata", settings))
        about = orjson.dumps({"description": spec.description, "metadata": metadata})
        await self._format.require("a workflow")
        jobs = await prepare_jobs(self._queues, settings, tenant, members, is_idempotent or bool(spec.idempotency_key))
        return NewWorkflow(tenant, spec.name, members, jobs, about)

    async def submit_many(
        self, workflows: Sequence[tuple[NewWorkflow, str | None]], request: Request | None = None
    ) -> list[Started | TickwheelError]:
        """Store workflows, each given with its idempotency key. After `Unavailable`, any of them may be stored."""
        members_to_carry: Counter[int] = Counter()

        async def submit_one(place: int, workflow: NewWorkflow, key: str | None) -> Started | TickwheelError:
            part = {"request": f"{request.name}:{place}", "request_digest": request.digest} if request else {}
            # A job's key cannot hold a line break, so no job has this digest.
            header = {"digest": digest(workflow.tenant, "\n", key)} if key else {}
            home = self._home_of(workflow.tenant, key, request, place)
            try:
                id, verdict, has_messages = await self._put(workflow, home, header, part)
            except TickwheelError as error:
                return error
            if has_messages:
                members_to_carry[home] += len(workflow.jobs)
            return Started(id.decode(), verdict == b"created")

        verdicts = await asyncio.gather(*(submit_one(place, *each) for place, each in enumerate(workflows)))
        for verdict in verdicts:
            if isinstance(verdict, TickwheelError) and not isinstance(verdict, Conflict | RateLimited):
                raise verdict
        for home, members in members_to_carry.items():
            # A dispatcher would carry them, but the caller may ask for a member's job at once.
            with suppress(Unavailable):
                await self._courier.carry(home, rounds=2 + members // _MEMBERS_IN_A_ROUND)
        return verdicts

    async def has_seen(self, tenant: str, idempotency_keys: Sequence[str | None], request: Request) -> bool:
        """Return whether some shard has stored its first workflow of a request, given the workflows' keys."""
        first_places: dict[int, int] = {}
        for place, key in enumerate(idempotency_keys):
            first_places.setdefault(self._home_of(tenant, key, request, place), place)
        for home, place in first_places.items():
            if await self._shards.run("jobs/has_request", home, request=f"{request.name}:{place}"):
                return True
        return False

    async def start_children(
        self, tenant: str, parent_id: str, lease_id: str, wait: str, members: Sequence[Member], **marks: Any
    ) -> None:
        """Start the children of a running job's wait, unless they have been."""
        jobs = await prepare_jobs(
            self._queues, self._shards.settings, tenant, members, is_idempotent=True, called_by=parent_id, **marks
        )
        workflow = NewWorkflow(tenant, wait.partition(":")[2], members, jobs)
        header = {"parent": parent_id, "wait": wait, "is_hidden": True}
        await self._put(workflow, shard_of(parent_id), header, {"lease": lease_id})

    async def start_scheduled(self, shard: int) -> None:
        """Start the workflows of a batch of a shard's starters."""
        refused = []
        for id, queue_id, body in await self._shards.run_durably("workflows/take_starters", shard, refused=[]):
            tenant, queue_name = split_queue_id(queue_id.decode())
            try:
                spec = validate_workflow(orjson.loads(body)["payload"])
                workflow = await self.prepare(tenant, spec, queue_name, is_idempotent=True)
                await self._put(workflow, shard, {"parent": id, "wait": _STARTER_WAIT}, {})
            except LeaseLost:
                continue  # it was cancelled meanwhile
            except Unavailable:
                raise
            except TickwheelError as error:
                refused.append((id, f"its workflow could not start: {error.message[:2000]}"))
        if refused:
            await self._shards.run_durably("workflows/take_starters", shard, refused=refused)

    def _home_of(self, tenant: str, idempotency_key: str | None, request: Request | None, place: int) -> int:
        """A repeat must find the first try, so either kind of key decides the shard."""
        if idempotency_key:
            return shard_for(tenant, idempotency_key, self._shards.count)
        if request:
            return (int(request.name[:8], 16) + place) % self._shards.count
        return self._shards.next_writable(next(self._turns))

    async def _put(self, workflow: NewWorkflow, home: int, header: dict[str, Any], part: dict[str, Any]) -> Any:
        header = header | {"tenant": workflow.tenant, "name": workflow.name, "size": len(workflow.jobs)}
        if self._shards.settings.journal and workflow.has_once_only_member_away(home):
            part = part | {"awaits_journal": True}
        parts = list(workflow.parts(home))
        for fields in parts:
            answer, has_messages = await self._parts.ask(
                home, part | {"header": header, "fields": fields, "is_last": fields is parts[-1]}
            )
            if isinstance(answer, bytes):
                raise self._refusal(answer)
            if answer[1] != b"stored":
                break
            part = part | {"id": answer[0]}
        return *answer, has_messages

    async def _put_parts(self, shard: int, parts: list[dict[str, Any]]) -> list[Any]:
        settings = self._shards.settings
        answers, has_messages = await self._shards.run_durably(
            "workflows/put",
            shard,
            shard=shard,
            parts=parts[: parts_in_a_script([each["fields"] for each in parts])],
            id_tail=id_tail(shard),
            keep_key_ms=settings.keep_idempotency_keys_seconds * 1000,
            most_waits=settings.max_waits,
            **limit_arguments(settings),
        )
        return [(answer, has_messages) for answer in answers]

    def _refusal(self, word: bytes) -> TickwheelError:
        return {
            b"conflict": Conflict("idempotency_key: already used by a workflow of another name"),
            b"request_conflict": Conflict(
                "this Idempotency-Key was used for a different request in the last ten minutes"
            ),
            b"expired": Unavailable("Redis lost the first part of the workflow; nothing was started"),
            b"lost": LeaseLost("this attempt no longer holds its job, so it can start no children"),
            b"too_many_waits": too_many_waits(self._shards.settings.max_waits),
        }.get(word) or over_limit(word)
