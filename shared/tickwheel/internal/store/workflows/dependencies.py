"""What a job depends on and what depends on it, whether in its workflow or on its own; and their results."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgpack
import orjson

from tickwheel.errors import Conflict, InvalidInput, NotFound, TooLarge
from tickwheel.internal.model.queue_ids import split_queue_id
from tickwheel.internal.store.format.stored_format import StoredFormat
from tickwheel.internal.store.ids import is_id, shard_of
from tickwheel.internal.store.jobs import state as states
from tickwheel.internal.store.jobs.state import State, unpack_state
from tickwheel.internal.store.jobs.stored_jobs import Jobs, batches_by_shard, no_such_job
from tickwheel.internal.store.redis.shards import Shards
from tickwheel.internal.store.waits.waits import Waits
from tickwheel.internal.store.workflows.batched_calls import BatchedCalls
from tickwheel.internal.store.workflows.stored_workflow import place_of
from tickwheel.internal.store.workflows.workflows import Workflows

_MOST_WALKED = 10_000


class Link(NamedTuple):
    """Another job. `ending` is its stored status as this side has heard it, and `name` is None outside a workflow."""

    id: str
    name: str | None
    ending: bytes | None


class Links(NamedTuple):
    mode: str
    needs: list[Link]
    needed_by: list[Link]


class Dependencies:
    def __init__(
        self, shards: Shards, stored_format: StoredFormat, jobs: Jobs, waits: Waits, workflows: Workflows
    ) -> None:
        self._shards = shards
        self._format = stored_format
        self._jobs = jobs
        self._waits = waits
        self._workflows = workflows
        self._result_reads = BatchedCalls(
            lambda shard, wanted: shards.run("workflows/read_results", shard, wanted=wanted)
        )

    async def results_for(self, id: str, body: Mapping[str, Any]) -> dict[str, Any]:
        """Return the results of a job's completed dependencies, by name or id. `InvalidInput` means that it cannot."""
        encoded = await self._own_results(id) if body["results_from"] == "jobs" else {}
        size, passed = sum(map(len, encoded.values())), 0 if "workflow_id" in body else False
        while passed is not False and size <= self._shards.settings.max_results_bytes:
            workflow_id = body["workflow_id"]
            if not (reply := await self._result_reads.ask(shard_of(workflow_id), (workflow_id, place_of(id), passed))):
                raise InvalidInput(
                    f"its workflow {workflow_id}, which had its dependencies' results, is no longer kept"
                )
            flat, passed = reply
            encoded.update(zip(map(bytes.decode, flat[::2]), flat[1::2], strict=True))
            size += sum(map(len, flat[1::2]))
        if size > (most := self._shards.settings.max_results_bytes):
            raise too_many_results("its dependencies'", most)
        return {name: orjson.loads(result) for name, result in encoded.items()}

    async def links_of(self, id: str, state: State) -> Links:
        mode, needs, needed_by = "all", list[Link](), list[Link]()
        workflow_id = state.rules.workflow_id
        if workflow_id and (header := (await self._workflows.headers([workflow_id])).get(workflow_id)):
            [member] = await self._workflows.members(workflow_id, [place_of(id)])
            mode = member.mode
            for links, places in ((needs, member.needs), (needed_by, member.needed_by)):
                for place, other in zip(places, await self._workflows.members(workflow_id, places), strict=True):
                    links.append(Link(other.id, other.name, _ending(header.status_of(place))))
        if state.flags & states.HAS_WAITS:
            if own := await self._own(id):
                mode = own["mode"]
                needs += [Link(id, None, _ending(status.encode())) for id, status in _pairs(own)]
            needed_by += [Link(other, None, None) for other in await self._waits.watchers(id)]
        return Links(mode, needs, needed_by)

    async def add(self, tenant: str, id: str, others: Sequence[str], mode: str | None) -> int:
        """Make a job wait for others too. Returns how many of them are new to it."""
        others, most = list(dict.fromkeys(others)), self._shards.settings.max_waits
        too_many = TooLarge(f"depends_on: a job can have {most:,} dependencies of its own (TICKWHEEL_MAX_WAITS)")
        if not is_id(id, self._shards.count):
            raise no_such_job(id)
        if len(others) > most:
            raise too_many
        await self._format.require("a dependency")
        found = await self.states_of(tenant, [id, *others])
        if id not in found:
            raise no_such_job(id)
        for other in set(others) - found.keys():
            raise InvalidInput(f"depends_on: {no_such_job(other)}")
        await self._refuse_cycle(tenant, id, others)
        await self.mark_awaited(others)
        verdict = await self._shards.run_durably(
            "workflows/add_dependencies", shard_of(id), tenant=tenant, id=id, ids=others, mode=mode, most=most
        )
        if isinstance(verdict, int):
            return verdict
        raise {
            b"missing": no_such_job(id),
            b"started": Conflict(f"job {id} has already started or ended"),
            b"unfit": Conflict(f"job {id} is debounced or a schedule's run, so it cannot wait for others"),
            b"too_many": too_many,
        }[verdict]

    async def mark_awaited(self, ids: Sequence[str]) -> None:
        """Without this, a rebuilt dependant could find that a job which had completed is no longer kept."""
        if self._shards.settings.journal:
            for shard, some in batches_by_shard(ids, self._shards.count):
                await self._shards.run_durably("workflows/mark_awaited", shard, ids=some)

    async def states_of(self, tenant: str, ids: Sequence[str]) -> dict[str, State]:
        found = {id: unpack_state(packed) for id, packed in (await self._jobs.read_states(ids)).items()}
        return {id: state for id, state in found.items() if split_queue_id(state.queue_id)[0] == tenant}

    async def _refuse_cycle(self, tenant: str, id: str, others: list[str]) -> None:
        """Follow all that the others wait for, their children included."""
        seen = set(others)
        while others:
            if id in seen:
                raise InvalidInput(f"depends_on: those jobs wait for job {id}, so none could ever start")
            if len(seen) > _MOST_WALKED:
                raise InvalidInput(
                    f"depends_on: those jobs wait for over {_MOST_WALKED:,}, too many to check for a cycle"
                )
            further = set[str]()
            for other, state in (await self.states_of(tenant, others)).items():
                if state.status == states.BLOCKED:
                    further.update(link.id for link in (await self.links_of(other, state)).needs if not link.ending)
                if state.flags & states.HAS_WAITS and state.status not in states.ENDED:
                    further.update(await self._children_of(other))
            others = list(further - seen)
            seen |= further

    async def _children_of(self, id: str) -> list[str]:
        headers = await self._workflows.headers(map(bytes.decode, (await self._waits.read(id, "children:")).values()))
        try:
            members = [await self._workflows.members(each.id, range(len(each.statuses))) for each in headers.values()]
        except NotFound:
            return []
        return [member.id for some in members for member in some]

    async def _own(self, id: str) -> dict[str, Any] | None:
        packed = (await self._waits.read(id, "dependencies")).get("")
        own: dict[str, Any] | None = msgpack.unpackb(packed) if packed else None
        return own

    async def _own_results(self, id: str) -> dict[str, bytes]:
        if (own := await self._own(id)) is None:
            raise InvalidInput("its dependencies' results are no longer kept")
        results = await self._waits.read(id, "result:", self._shards.settings.max_results_bytes)
        return {id: results.get(id, b"null") for id, status in _pairs(own) if status.encode() == states.COMPLETED}


def too_many_results(whose: str, most: int) -> TooLarge:
    return TooLarge(
        f"{whose} results come to more than {most:,} bytes (TICKWHEEL_MAX_RESULTS_BYTES); "
        "return where the data is, rather than the data"
    )


def _pairs(own: Mapping[str, Any]) -> list[tuple[str, str]]:
    return list(zip(own["ids"], own["statuses"], strict=True))


def _ending(status: bytes) -> bytes | None:
    """A dependency that was no longer kept has the status of a deleted job."""
    return status if status in states.ENDED or status == b"-" else None
