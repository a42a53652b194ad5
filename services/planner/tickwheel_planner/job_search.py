"""Finding a tenant's jobs by filters. A tag, key or schedule is looked up in the search index, and all else scanned."""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import orjson

from tickwheel.errors import InvalidInput, NotFound, Unavailable
from tickwheel.internal.model.tags import tag_texts
from tickwheel.internal.store import Store
from tickwheel.internal.store.ids import created_ms, is_id
from tickwheel.internal.store.jobs.state import HAS_LOG_OR_STEPS, State, unpack_state
from tickwheel.internal.store.jobs.stored_jobs import StoredJob
from tickwheel.internal.store.queries.listing import INDEXES_OF_STATUS, Position
from tickwheel.internal.store.search.search_index import BY_ID
from tickwheel.internal.store.search.terms import CUT_SHORT, term
from tickwheel_planner.job_views import is_retrying, last_error_of, may_be_retrying, status_of_state
from tickwheel_planner.pace import Pace

# Whole jobs are read in small batches, since they cost Redis far more than their states do.
_READ_AT_ONCE = 250


@dataclass(frozen=True)
class JobFilter:
    """A job must match all that is given. Both times are exclusive."""

    queue_ids: Sequence[str]
    statuses: Sequence[str]
    type: str | None = None
    key: str | None = None
    tags: frozenset[str] = frozenset()
    # This is a schedule's id; or its name, which also finds the jobs of a schedule that has been deleted.
    schedule: str | None = None
    text: str | None = None
    created_after_ms: int | None = None
    created_before_ms: int | None = None
    # With one of these among `statuses`, a job matches only if it awaits a retry.
    only_retrying: frozenset[str] = frozenset()

    @property
    def is_narrow(self) -> bool:
        """Whether it asks for more than the indexes of queues and statuses can tell."""
        return self != JobFilter(self.queue_ids, self.statuses)

    @property
    def indexes(self) -> list[str]:
        return sorted({index for status in self.statuses for index in INDEXES_OF_STATUS.get(status, ())})


class JobSearch:
    def __init__(self, store: Store, tenant: str, wanted: JobFilter) -> None:
        self.wanted = wanted
        self._store = store
        self._tenant = tenant
        self._queue_ids = set(wanted.queue_ids)
        self._text = (wanted.text or "").casefold()
        # Until the search index is complete, a job's tags may be only in its body.
        self._do_states_have_tags = False

    @classmethod
    async def begin(cls, store: Store, tenant: str, wanted: JobFilter) -> Self:
        if wanted.schedule:
            with suppress(NotFound):
                wanted = replace(wanted, schedule=(await store.schedules.get(tenant, wanted.schedule)).id)
        return cls(store, tenant, wanted)

    async def positions(self, after: Position | None, ascending: bool) -> AsyncIterator[Position]:
        """Return every job that may match, from beyond `after`."""
        if found := await self.look_up(after, ascending):
            return found
        return self._store.listing.newest(self.wanted.queue_ids, self.wanted.indexes, after, ascending=ascending)

    async def look_up(self, after: Position | None, ascending: bool) -> AsyncIterator[Position] | None:
        """Return the same from the search index, or None if this search must scan."""
        terms = self._terms()
        if after and after.score == BY_ID and not terms:
            raise InvalidInput("cursor: the filters have changed, or their schedule has gone; start without it")
        if not terms or (after and after.score != BY_ID):
            return None
        found = await self._store.search_index.look_up(self._tenant, terms, after.id if after else None, ascending)
        if after and not found:
            raise Unavailable("Redis has gone back to before its search index was complete; search again")
        self._do_states_have_tags = found is not None
        return found

    async def matching(self, ids: list[str]) -> list[str]:
        """Return those of the ids whose jobs match, in the order given."""
        wanted, found, undecided, pace = self.wanted, set(), [], Pace()
        if wanted.created_after_ms or wanted.created_before_ms:
            ids = [
                id
                for id in ids
                if (wanted.created_after_ms or 0) < created_ms(id) < (wanted.created_before_ms or 2**53)
            ]
        # Jobs that came together mostly have the same state, and so the same verdict.
        verdicts: dict[tuple[bytes, bool], bool | None] = {}
        for id, packed in (await self._store.jobs.read_states(ids)).items():
            if (case := (packed, self._text in id)) not in verdicts:
                verdicts[case] = self._judge_state(unpack_state(packed), has_text=case[1])
                if pace.is_due():
                    await pace.rest()
            if verdicts[case]:
                found.add(id)
            elif verdicts[case] is None:
                undecided.append(id)
        for first in range(0, len(undecided), _READ_AT_ONCE):
            jobs = await self._store.jobs.read(self._tenant, undecided[first : first + _READ_AT_ONCE])
            found.update(id for id, job in jobs.items() if self._judge_whole(job))
        return [id for id in ids if id in found]

    def _terms(self) -> list[str]:
        wanted = self.wanted
        if wanted.key:
            return [term("key", wanted.key)]
        if wanted.schedule and is_id(wanted.schedule, self._store.shards.count):
            return [term("schedule", wanted.schedule)]
        # The longest tag is likely to be the rarest, as `customer:4711` is beside `urgent`.
        return [term("tag", max(sorted(wanted.tags), key=len)), CUT_SHORT] if wanted.tags else []

    def _judge_state(self, state: State, has_text: bool) -> bool | None:
        """Return None if it takes the job's body or log to tell."""
        wanted, rules = self.wanted, state.rules
        if (
            state.queue_id not in self._queue_ids
            or wanted.type not in (None, state.type)
            or wanted.key not in (None, rules.key)
            or wanted.schedule not in (None, rules.schedule_id, rules.schedule_name)
            or status_of_state(state, self._store.clock.now()) not in wanted.statuses
        ):
            return False
        verdict: bool | None = True
        if self._must_be_retrying(state):
            if not may_be_retrying(state):
                return False
            verdict = None
        if wanted.tags and (rules.tags.terms == CUT_SHORT if rules.tags else not self._do_states_have_tags):
            verdict = None
        elif wanted.tags and not (rules.tags and wanted.tags <= tag_texts(orjson.loads(rules.tags.json))):
            return False
        if has_text or self._has_text(state.type, rules.key):
            return verdict
        return None if rules.idempotency_digest or state.flags & HAS_LOG_OR_STEPS else False

    def _must_be_retrying(self, state: State) -> bool:
        return status_of_state(state, self._store.clock.now()) in self.wanted.only_retrying

    def _judge_whole(self, job: StoredJob) -> bool:
        if self._must_be_retrying(job.state) and not is_retrying(job):
            return False
        texts = job.id, job.state.type, job.state.rules.key, job.body.get("idempotency_key"), last_error_of(job)
        return self._has_text(*texts) and self.wanted.tags <= tag_texts(job.body.get("tags"))

    def _has_text(self, *texts: str | None) -> bool:
        return any(self._text in text.casefold() for text in texts if text)
