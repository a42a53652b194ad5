"""Redis's part in moving dead letters to Kafka, and in taking them back."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from tickwheel.internal.model.step_names import StepsToClear
from tickwheel.internal.store.backup.conversions import job_arguments, job_record
from tickwheel.internal.store.backup.records import Job
from tickwheel.internal.store.dead_letters.chains import Link, chain_of, chains_in_a_shard
from tickwheel.internal.store.ids import shard_of
from tickwheel.internal.store.jobs.state import DEAD, STATE_HEAD, unpack_log_entry, unpack_state
from tickwheel.internal.store.jobs.stored_jobs import StoredJob, action_details, batches_by_shard
from tickwheel.internal.store.redis.shards import Shards


class Letter(NamedTuple):
    """A dead letter as a backup has it, and the link that its chain had when it was read."""

    record: Job
    link: Link
    # This is its packed state in Redis. It is empty for one that was read from Kafka.
    state: bytes = b""


class Holding(NamedTuple):
    """A tenant's dead letters in Redis. `size` is an estimate of their bytes."""

    letters: int = 0
    size: int = 0


class MovedDeadLetters:
    def __init__(self, shards: Shards) -> None:
        self._shards = shards
        self.keep_ms = shards.settings.keep_dead_letters_seconds * 1000

    async def holdings(self, *, weigh: bool) -> dict[str, Holding]:
        """Return what each tenant holds on the shards that answer. Without `weigh`, every size is 0."""
        found: dict[str, Holding] = {}
        for rows in (await self._shards.sweep("dead_letters/survey", self._shards.all, weigh=weigh)).values():
            for tenant, letters, size in rows:
                before = found.get(tenant.decode(), Holding())
                found[tenant.decode()] = Holding(before.letters + letters, before.size + size)
        return found

    async def oldest(self, tenant: str, most: int) -> list[tuple[int, list[str]]]:
        """Return the ids of up to `most` of a tenant's oldest dead letters, in batches with their shards."""
        limit = min(most, 500)
        replies = await self._shards.sweep("dead_letters/find_oldest", self._shards.all, tenant=tenant, limit=limit)
        # A shard whose reply is full may have more that are older than what other shards have named.
        horizon = min((rows[-1] for rows in replies.values() if len(rows) == limit), default=None)
        rows = sorted(row for rows in replies.values() for row in rows if horizon is None or row <= horizon)
        return batches_by_shard((id.decode() for _, id in rows[:most]), self._shards.count)

    async def read_whole(self, shard: int, ids: Sequence[str]) -> list[Letter]:
        """Read the first of these dead letters, as many as one script should, and at most one of each chain."""
        rows = await self._shards.run("dead_letters/read_whole", shard, ids=ids, chains=self._chains(ids))
        return [Letter(job_record(row), Link.unpack(link), row[0][1]) for row, link in rows]

    async def move_out(self, shard: int, letters: Sequence[Letter], places: Sequence[tuple[int, int]]) -> int:
        """Delete dead letters whose records Kafka has at `places`, if they are as they were read. Returns how many."""
        changes = [
            self._relinking(letter, place) | {"state": letter.state}
            for letter, place in zip(letters, places, strict=True)
        ]
        moved: int = await self._shards.run("dead_letters/move_out", shard, letters=changes, **self._table())
        return moved

    async def links(self, shard: int, ids: Sequence[str]) -> dict[str, Link]:
        """Return the link of each id's chain, but not for a job that is in Redis."""
        links = await self._shards.run("dead_letters/read_links", shard, ids=ids, chains=self._chains(ids))
        return {id: Link.unpack(link) for id, link in zip(ids, links, strict=True) if link}

    async def take_back(
        self,
        letter: Letter,
        place: tuple[int, int],
        action: Literal["retry", "purge"],
        actor: str,
        clear_steps: StepsToClear | None = None,
    ) -> bool:
        """Retry or purge a moved dead letter, given the place of the record that says so.

        Returns False if its chain has changed since the dead letter was read.
        """
        shard = shard_of(letter.record["id"])
        saved = job_arguments(letter.record, shard)
        contents = {name: saved[name] for name in ("body", "log", "steps", "waits")} if action == "retry" else {}
        is_done: bool = await self._shards.run_durably(
            "dead_letters/take_back",
            shard,
            letter=self._relinking(letter, place) | contents | {"state": _packed_state(saved)},
            action=action,
            details=action_details(actor, clear_steps),
            **self._table(),
        )
        return is_done

    def _chains(self, ids: Sequence[str]) -> list[int]:
        return [chain_of(id, self._shards.count).number for id in ids]

    def _table(self) -> dict[str, int]:
        return {"chain_count": chains_in_a_shard(self._shards.count), "keep_ms": self.keep_ms}

    def _relinking(self, letter: Letter, place: tuple[int, int]) -> dict[str, Any]:
        id = letter.record["id"]
        return {
            "id": id,
            "chain": chain_of(id, self._shards.count).number,
            "old_link": letter.link.pack(),
            "new_link": letter.link.followed_by(place, id, letter.record["ended_ms"]).pack(),
        }


def as_stored_job(record: Job, entries: int, *, brief: bool) -> StoredJob:
    """Return a moved dead letter as `Jobs.read` would have, with the newest entries of its log."""
    saved = job_arguments(record, shard_of(record["id"]))
    state, log = unpack_state(_packed_state(saved)), list(map(unpack_log_entry, saved["log"][-entries:]))
    return StoredJob(record["id"], state, {} if brief else record["job"], None, log, "", is_moved=True)


def steps_and_waits(record: Job) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return a moved dead letter's hashes of steps and of waits, as Redis would."""
    saved = job_arguments(record, shard_of(record["id"]))
    steps, waits = (dict(zip(flat[::2], flat[1::2], strict=True)) for flat in (saved["steps"], saved["waits"]))
    return steps, {field: value if isinstance(value, bytes) else str(value).encode() for field, value in waits.items()}


def _packed_state(saved: dict[str, Any]) -> bytes:
    numbers = ("flags", "dispatch", "attempt", "retries", "lost", "due", "first_due", "started", "ended")
    names = "\0".join(("", saved["worker"], saved["queue_id"], saved["type"], ""))
    return b"".join((STATE_HEAD.pack(DEAD, *(saved[name] for name in numbers)), names.encode(), saved["rules"]))
