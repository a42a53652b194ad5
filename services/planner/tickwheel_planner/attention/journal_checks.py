"""Checks of the journal. None finds anything while it is off."""

from collections.abc import Iterator

from tickwheel.insights import Problem
from tickwheel_planner.attention.problems import new_problem
from tickwheel_planner.attention.survey import Survey
from tickwheel_planner.insight.words import counted


def behind_journal(survey: Survey) -> Iterator[Problem]:
    if (behind := survey.shards_behind) or survey.was_refused:
        where = f" on {counted(len(behind), 'shard')}" if behind else ""
        cause = "The journal has all that was acknowledged. Until it is put back, no job starts or is accepted there."
        advice = "Run `tickwheel rebuild`."
        yield new_problem("needs_rebuild", f"Redis has lost data{where}", cause, advice, is_serious=True)


def unwritten_journal(survey: Survey) -> Iterator[Problem]:
    journalled = [status for status in survey.journals.values() if status.state == "on"]
    if waits := [status.waited_ms or 0 for status in journalled if status.is_stalled]:
        yield new_problem(
            "journal_stalled",
            "Writes are refused, since the journal is not being written",
            "Changes are not reaching Kafka. Jobs that were accepted go on.",
            "Bring back Kafka, or the dispatchers, which write the journal. Their logs name the cause.",
            is_serious=True,
            age_ms=max(waits),
        )
    elif filling := sum(not status.progress.is_complete for status in journalled):
        cause = f"It is still being filled for {counted(filling, 'shard')}, which could not yet be rebuilt in full."
        advice = "Wait. `tickwheel doctor` says when it is complete."
        yield new_problem("journal_incomplete", "The journal is not complete", cause, advice, is_serious=False)
