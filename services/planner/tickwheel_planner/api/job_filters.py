"""The filters of jobs, as a query and as a body."""

from typing import Annotated, Any

from fastapi import Depends, Query
from pydantic import BeforeValidator, Field

from tickwheel.errors import InvalidInput
from tickwheel.internal.model.fields import Name, QueueName, SearchText, TimeMs, must_be
from tickwheel.internal.store.queries.listing import INDEXES_OF_STATUS
from tickwheel_planner.api.routing import Body, Call
from tickwheel_planner.api.times import QueryTime, query_time_ms
from tickwheel_planner.job_search import JobFilter, JobSearch

_MOST_TAGS = 20
# A job that awaits a retry has one of these statuses. `retrying` finds only such jobs.
_WAITING = frozenset(("scheduled", "pending"))
_STATUS_FILTERS = (*INDEXES_OF_STATUS, "retrying")
_TAG = "A list's member, an object's name, or name:value. A job must have all that are given."
_SCHEDULE = "A name or an id."
_TEXT = "Text in the id, type, key, idempotency key or last error, in any case."
_WantedTags = Annotated[
    SearchText | Annotated[list[SearchText], Field(max_length=_MOST_TAGS)],
    must_be(f"a text of 1 to 1,000 characters, or a list of up to {_MOST_TAGS} of them"),
]


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _joined(value: Any) -> Any:
    return ",".join(value) if isinstance(value, list) and all(isinstance(each, str) for each in value) else value


class Filters(Body):
    """A job must match all that is given."""

    queue_name: QueueName | None = None
    status: Annotated[str | None, BeforeValidator(_joined)] = Field(None, description="Several are joined by commas.")
    job_type: Name | None = None
    key: Name | None = None
    tag: _WantedTags | None = Field(None, description=_TAG)
    schedule: Name | None = Field(None, description=_SCHEDULE)
    q: SearchText | None = Field(None, description=_TEXT)
    created_after: TimeMs | None = None
    created_before: TimeMs | None = None

    @property
    def is_empty(self) -> bool:
        return not any(getattr(self, name) for name in Filters.model_fields)

    async def search(self, call: Call, among: tuple[str, ...] = tuple(INDEXES_OF_STATUS)) -> JobSearch:
        """Begin a search for the matching jobs that have one of the statuses `among`."""
        if (self.created_after or 0) >= (self.created_before or 2**53):
            raise InvalidInput("created_before: is not later than created_after; swap them")
        named = self._statuses()
        only_retrying = _WAITING - named if "retrying" in named else frozenset()
        wanted = JobFilter(
            await call.queue_ids(self.queue_name),
            [status for status in among if status in named | only_retrying],
            self.job_type,
            self.key,
            frozenset(_listed(self.tag) or ()),
            self.schedule,
            self.q,
            self.created_after,
            self.created_before,
            only_retrying,
        )
        return await JobSearch.begin(call.store, call.tenant, wanted)

    def _statuses(self) -> set[str]:
        statuses = [each.strip().lower() for each in self.status.split(",")] if self.status else list(INDEXES_OF_STATUS)
        for each in statuses:
            # Spooled's clients ask for `failed`, which no job here ever is.
            if each not in _STATUS_FILTERS and each != "failed":
                raise InvalidInput(f"status: {each[:40]!r} is not one of {', '.join(_STATUS_FILTERS)}")
        return set(statuses)


async def _requested_filters(
    queue_name: QueueName | None = None,
    job_type: Name | None = None,
    key: Name | None = None,
    tag: Annotated[list[SearchText] | None, Query(description=_TAG, max_length=_MOST_TAGS)] = None,
    schedule: Annotated[Name | None, Query(description=_SCHEDULE)] = None,
    q: Annotated[SearchText | None, Query(description=_TEXT)] = None,
    created_after: QueryTime = None,
    created_before: QueryTime = None,
) -> Filters:
    return Filters.model_construct(
        queue_name=queue_name,
        job_type=job_type,
        key=key,
        tag=tag,
        schedule=schedule,
        q=q,
        created_after=query_time_ms("created_after", created_after),
        created_before=query_time_ms("created_before", created_before),
    )


Filtering = Annotated[Filters, Depends(_requested_filters)]
