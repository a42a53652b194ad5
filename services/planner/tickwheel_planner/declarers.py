"""Who declares a schedule, and what their next deploy does to a change that was made by hand.

An executor declares its schedules each time it starts, and so does `apply`. That replaces every field, and creates
any schedule whose name is free. It never resumes one, so a pause gets no warning.
"""

from contextlib import suppress

from tickwheel.errors import Unavailable
from tickwheel.internal.store import Store
from tickwheel.internal.store.schedules.stored_schedule import Damaged, Plan, StoredSchedule
from tickwheel.internal.timing.schedule_spec import ScheduleSpec

_DEPLOY = "the next deploy (an executor's start, or apply)"


async def edit_warnings(store: Store, before: StoredSchedule, after: ScheduleSpec) -> list[str]:
    plan = before.plan
    if after.owner not in (None, plan.owner):
        outcome = f"will be refused, since it now belongs to {after.owner!r}; change the owner there too"
    elif after.name != plan.name:
        outcome = (
            f"creates it again beside {after.name!r}, which --prune deletes; "
            f"rename it there too, and give it the key {after.job_key!r} and its overlap"
        )
    else:
        outcome = "undoes this edit; make the change there too"
    return await _warn(store, before.tenant, plan, outcome)


async def deletion_warnings(store: Store, schedule: StoredSchedule) -> list[str]:
    with suppress(Damaged):
        outcome = "creates it again; remove it there too, or pause it instead, which lasts"
        return await _warn(store, schedule.tenant, schedule.plan, outcome)
    return []


async def replacement_warnings(store: Store, tenant: str, replaced: list[ScheduleSpec]) -> list[str]:
    """A schedule with an owner can be replaced only in that owner's name, so this is for those with none."""
    names = [spec.name for spec in replaced if spec.owner is None]
    declared = await _declared_without_owner(store, tenant) if names else set()
    return [_sentence(name, "", "undoes this edit; make the change there too") for name in names if name in declared]


async def _warn(store: Store, tenant: str, plan: Plan, outcome: str) -> list[str]:
    is_declared = plan.owner or plan.name in await _declared_without_owner(store, tenant)
    return [_sentence(plan.name, plan.owner, outcome)] if is_declared else []


async def _declared_without_owner(store: Store, tenant: str) -> set[str]:
    """Only its running executors know the schedules of an app that has no name."""
    with suppress(Unavailable):  # the change has been made, and must not fail for want of a warning
        executors = await store.members.alive("executor")
        return {
            name for info in executors.values() if tenant in info.get("declares_in", ()) for name in info["declares"]
        }
    return set()


def _sentence(name: str, owner: str, outcome: str) -> str:
    declarer = repr(owner) if owner else "a running executor's app or config file"
    return f"{name!r} is declared by {declarer}, so {_DEPLOY} {outcome}"
