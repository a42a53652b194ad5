"""Checks of planners, dispatchers and executors."""

from collections.abc import Iterator

from tickwheel.insights import Problem
from tickwheel.internal.store.cluster.members import ROLES
from tickwheel_planner.attention.problems import new_problem
from tickwheel_planner.attention.survey import Survey
from tickwheel_planner.insight.words import counted, listed, span

_EFFECTS = {"dispatcher": "due jobs do not start", "planner": "schedules make no jobs"}
_PLANNING_LATE_MS = 30_000
_LARGE_SKEW_MS = 1000


def missing_owners(survey: Survey) -> Iterator[Problem]:
    for role, effect in _EFFECTS.items():
        if not (unowned := sum(not getattr(status, f"has_{role}") for status in survey.shards.values())):
            continue
        if survey.members is not None and not survey.members[role]:
            cause = f"None has reported for several seconds, so {effect}. Nothing is lost."
            advice = f"Start `tickwheel {role}`. If one runs, it is frozen or cut off from Redis: restart it."
            yield new_problem(f"no_{role}", f"No {role} is at work", cause, advice, is_serious=True)
        else:
            # A shard that changes hands has no owner for a moment. If that lasts, overdue work makes it serious.
            title = f"No {role} owns {unowned} of the {counted(survey.settings.shards, 'shard')}"
            cause = f"Until one takes them over, their {effect}."
            advice = f"If this lasts more than a few seconds, read the {role}s' logs."
            yield new_problem("shards_unowned", title, cause, advice, is_serious=False)


def planning_behind(survey: Survey) -> Iterator[Problem]:
    late_ms = max((status.planning_overdue_ms for status in survey.shards.values()), default=0)
    if late_ms > _PLANNING_LATE_MS:
        cause = f"Planners are {span(late_ms)} behind in making the jobs of schedules, so runs may be late or missed."
        advice = "Read the planners' logs. If they use a whole core each, add one."
        yield new_problem("planning_behind", "Schedules are overdue", cause, advice, is_serious=True, age_ms=late_ms)


def lost_services(survey: Survey) -> Iterator[Problem]:
    for role in ROLES:
        if not (lost := [service for service in survey.lost if service.role == role]):
            continue
        silent_ms = survey.now_ms - lost[0].last_heartbeat.timestamp() * 1000
        who, when = listed([service.id for service in lost]), f"{span(silent_ms)} ago"
        cause = f"{who} fell silent without shutting down, {'the last ' if len(lost) > 1 else ''}{when}."
        if jobs := sum(service.job_count for service in lost):
            cause += f" That interrupted {counted(jobs, 'job')}."
        title = f"{len(lost)} {role}s were lost" if len(lost) > 1 else f"One {role} was lost"
        advice = "It was killed, is frozen or is cut off from Redis. Read its log, and see that another runs."
        yield new_problem(f"{role}_lost", title, cause, advice, is_serious=False, age_ms=silent_ms)


def no_workers(survey: Survey) -> Iterator[Problem]:
    if survey.members is not None and not any(map(survey.workers, survey.tenants)):
        whose = "this tenant" if survey.tenant else "any tenant"
        option = f" --tenant {survey.tenant}" if survey.tenant else ""
        cause = f"Nothing serves {whose}, so jobs will wait."
        advice = f"Start `tickwheel executor --app MODULE:ATTR{option}`."
        yield new_problem("no_workers", "No executor or worker is running", cause, advice, is_serious=False)


def clock_skew(survey: Survey) -> Iterator[Problem]:
    if survey.tenant or survey.members is None:
        return
    skews = {id: info["clock_skew_ms"] for role in ROLES for id, info in sorted(survey.members[role].items())}
    if off := [f"{id} by {span(abs(skew))}" for id, skew in skews.items() if abs(skew) > _LARGE_SKEW_MS]:
        cause = f"Redis's clock decides when jobs run, and these differ from it: {listed(off)}."
        yield new_problem("clock_skew", "Clocks disagree", cause, "Run NTP on every host.", is_serious=False)
