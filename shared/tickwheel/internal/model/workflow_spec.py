"""A workflow as its producer describes it, and the checks of its graph."""

import graphlib
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, NamedTuple

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SkipValidation,
    StringConstraints,
    TypeAdapter,
    ValidationError,
    with_config,
)

from tickwheel.errors import InvalidInput, TickwheelError
from tickwheel.internal.model.fields import DependencyMode, Name, must_be
from tickwheel.internal.model.job_spec import JobSpec
from tickwheel.internal.model.problems import invalid_input, unknown_name

# A schedule that starts a workflow makes jobs of this type. lua_lib/starters.lua has the same name.
STARTER_TYPE = "tickwheel.workflow"
_DEPENDENCIES_FOR_A_JOB = 10
_MOST_NAMED_IN_A_CYCLE = 10


@with_config(ConfigDict(extra="forbid"))
class MemberSpec(JobSpec, total=False):
    """A job of a workflow. With no `name` it is named by its `key`, as Spooled's clients do, and takes no key."""

    name: Name | None
    depends_on: Annotated[list[Name] | Name, must_be("a job's name, or a list of names")] | None
    dependency_mode: DependencyMode | None


class WorkflowSpec(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Name
    description: Annotated[str, StringConstraints(max_length=2000)] | None = None
    metadata: Any = None
    idempotency_key: Name | None = None
    jobs: Annotated[list[SkipValidation[MemberSpec]], Field(min_length=1)]


class Member(NamedTuple):
    """`needs` are the places of its dependencies among the members."""

    name: str
    job: JobSpec
    needs: Sequence[int] = ()
    mode: DependencyMode = "all"


_validate_member = TypeAdapter(MemberSpec).validator.validate_python


def validate_workflow(fields: object) -> WorkflowSpec:
    try:
        return WorkflowSpec.model_validate(fields)
    except ValidationError as error:
        raise invalid_input(error, WorkflowSpec) from None


def read_members(jobs: Sequence[Any], most: int) -> list[Member]:
    """Check a workflow's jobs and how they depend on each other, or raise `InvalidInput`."""
    check_size(len(jobs), most)
    specs, places = [_read_member(place, fields) for place, fields in enumerate(jobs)], dict[str, int]()
    for place, spec in enumerate(specs):
        if places.setdefault(name := spec.pop("name"), place) != place:
            raise InvalidInput(f"jobs: two are named {name!r}; give each its own name")
    members = []
    for name, spec in zip(places, specs, strict=True):
        needs, mode = _places_of(name, spec.pop("depends_on", None), places), spec.pop("dependency_mode", None)
        members.append(Member(name, spec, needs, mode or "all"))
    if (count := sum(len(member.needs) for member in members)) > (limit := most * _DEPENDENCIES_FOR_A_JOB):
        raise InvalidInput(
            f"jobs: they have {count:,} dependencies in all, and the limit is {limit:,}; "
            "where many jobs depend on many, put one job between them"
        )
    _refuse_cycle(members)
    return members


def check_size(count: int, most: int) -> None:
    if count > most:
        raise InvalidInput(f"jobs: there are {count:,}, and the limit is {most:,} (TICKWHEEL_MAX_WORKFLOW_JOBS)")


def check_member_options(job: JobSpec) -> None:
    if job.get("idempotency_key"):
        raise InvalidInput("idempotency_key: only a whole workflow can have one")
    if job.get("parent_job_id"):
        raise InvalidInput("parent_job_id: a job of a workflow names its dependencies in depends_on")
    if job.get("overlap") == "debounce":
        raise InvalidInput("overlap: a job that others wait for cannot be debounced")


def about_member(name: str, error: TickwheelError) -> TickwheelError:
    return type(error)(f"the job {name!r}: {error}", details=error.details)


def _read_member(place: int, fields: Any) -> Any:
    try:
        try:
            spec = _validate_member(fields)
        except ValidationError as error:
            raise invalid_input(error, MemberSpec) from None
        if not spec.get("name"):
            spec["name"] = spec.pop("key", None)
        if not spec["name"]:
            raise InvalidInput("name: give each job of a workflow one")
        check_member_options(spec)
    except InvalidInput as error:
        name = fields.get("name") or fields.get("key") if isinstance(fields, Mapping) else None
        if isinstance(name, str):
            raise about_member(name[:255], error) from None
        raise InvalidInput(f"jobs.{place}: {error}", details=error.details) from None
    return spec


def _places_of(name: str, needs: list[str] | str | None, places: Mapping[str, int]) -> list[int]:
    try:
        return [places[each] for each in dict.fromkeys([needs] if isinstance(needs, str) else needs or ())]
    except KeyError as error:
        missing = error.args[0]
        raise InvalidInput(f"the job {name!r} depends on {missing!r}: {unknown_name('job', missing, places)}") from None


def _refuse_cycle(members: Sequence[Member]) -> None:
    if all(other < place for place, member in enumerate(members) for other in member.needs):
        return
    try:
        graphlib.TopologicalSorter({place: member.needs for place, member in enumerate(members)}).prepare()
    except graphlib.CycleError as error:
        names = [repr(members[place].name) for place in error.args[1][::-1]]
        shown = " needs ".join(names[:_MOST_NAMED_IN_A_CYCLE]) + (" ..." if names[_MOST_NAMED_IN_A_CYCLE:] else "")
        raise InvalidInput(f"jobs: their dependencies form a cycle, so none could start: {shown}") from None
