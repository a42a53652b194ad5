"""The checker, on small ledgers made by hand."""

import itertools

import pytest

from loadtest.chaos.checker import CHECKS, JOURNAL_CHECKS, check
from loadtest.chaos.checker.history import History
from loadtest.chaos.ledger import Ledger, Notes
from loadtest.chaos.notes import (
    CHILD_FAILED,
    Accepted,
    Alive,
    Calls,
    Cancelled,
    CutOff,
    DataLost,
    Depends,
    Ended,
    Exited,
    Fault,
    Given,
    Kept,
    Leasing,
    LeftRunning,
    LossAlarm,
    Recorded,
    Rescheduled,
    ScheduleSet,
    Signalled,
    Stalled,
    Started,
    Trouble,
    WaitBegan,
    WaitEnded,
)
from loadtest.chaos.result import judge

LOST, EARLY, DONE, OWNER, KEYS, OCCURRENCE, ORDER, RESTART, ALARM, RATES, TRIGGER, DEPENDANT, HANGING = CHECKS
_event_ids = map(str, itertools.count())


def accepted(number, due=0, **fields):
    return Accepted(number, f"job-{number}", 0, due, **fields)


def event(name, number, at, attempt=1, **fields):
    return Recorded(next(_event_ids), name, f"job-{number}", attempt, at, **fields)


def ran(number, start, end, attempt=1, pid=1, how="done"):
    return [Started(f"job-{number}", attempt, pid, start, number), Ended(f"job-{number}", attempt, pid, end, how)]


def completed(number, start, end, attempt=1, pid=1):
    return [*ran(number, start, end, attempt, pid), event("completed", number, end, attempt)]


def failed(number, start, end):
    return [*ran(number, start, end, how="failed"), event("failed", number, end)]


def fired(second, id=None):
    return Started(id or f"at-{second}", 1, 1, second, None, "tick", second)


def keyed(count, overlap="wait", key_limit=1):
    return [accepted(number, key="k", overlap=overlap, key_limit=key_limit) for number in range(1, count + 1)]


def taken_over(at=5.0, stopped_at=9.1):
    """Process 1 starts a job at 1 s, on a lease of 4 s. It loses the lease, and process 2 runs the job at 6 s."""
    first = ran(1, 1, stopped_at, how="stopped")
    return [accepted(1), *first, event("lease_lost", 1, at, started_at=1), *completed(1, 6, 7, 2, 2)]


def handed_on(at, stopped_at, **fields):
    """As `taken_over`, but the first attempt is process 3's, whose settings are the defaults."""
    first = ran(1, 1, stopped_at, pid=3, how="stopped")
    return [accepted(1, **fields), *first, event("lease_lost", 1, at, started_at=1), *completed(1, at + 1, 200, 2, 2)]


def exited(status=1, at=75, **fields):
    """Process 3 runs a job in a thread until it exits."""
    thread = [Started("job-1", 1, 3, 1, 1, handler="thread"), Alive(3, 1, at - 0.1), Exited(3, status, at, "it exited")]
    return [accepted(1, **fields), *thread, *completed(1, 80, 81, 2, 2)]


def command(last_alive):
    """Process 9 is a command of process 1's that notes no end. Its key's next holder starts at 6 s."""
    first = [Started("job-1", 1, 9, 1, 1, handler="command", owner=1), Alive(9, 1, last_alive)]
    return [*keyed(2), *first, *completed(1, 5, 5.5, 2, 2), *completed(2, 6, 7, 1, 2)]


KEYED = {"key": "k", "overlap": "wait"}
GIVEN_UP = event("deadlettered", 1, 3, reason="lost its lease, and max_lost_leases is 0")
DATA_LOSS = Recorded("loss", "data_loss", None, None, 3)
# Due at 2, 4, 6 and 8.
EVERY_TWO = [ScheduleSet("tick", 2, 0.5, 0.6), ScheduleSet("tick", 0, 8.5, 8.6), fired(2), fired(4), fired(8)]
# Edited to every third second, at some time from 3.5 to 6.5: so due at 2, perhaps 4, 6 and 9.
EDITED = [ScheduleSet("tick", 2, 0.5, 0.6), ScheduleSet("tick", 3, 3.5, 6.5), ScheduleSet("tick", 0, 9.5, 9.6)]
MISSED = Recorded("missed", "missed", None, None, 9, "it was late", "tick", 6)
EDITED_AWAY = Recorded("edited", "cancelled", "job", 0, 6.4, "its schedule was edited before it started", "tick", 4)
RATED = [accepted(number, key="k", key_rate=1) for number in (1, 2)]
TRIGGERS = [Accepted(number, "job-2", 0, 0, key="k", overlap="debounce") for number in (1, 2)]


def claimed(number, at):
    return [*ran(number, at, 9), event("completed", number, 9, started_at=at)]


def dead(number, start, end):
    return [*failed(number, start, end), event("deadlettered", number, end, reason="it failed")]


def join(mode, second=completed):
    """Job 3 depends on job 1, which completes at 2 s, and on job 2, which ends at 4 s."""
    jobs = [accepted(number, may_end_as="completed deadlettered skipped") for number in (1, 2, 3)]
    return [*jobs, Depends("job-3", ["job-1", "job-2"], mode), *completed(1, 1, 2), *second(2, 1, 4)]


def skipped(reason="its dependency failed"):
    return event("skipped", 3, 5, 0, reason=reason)


def suspended(kind, seconds=None):
    """Job 1 begins a wait at 1 s."""
    return [
        accepted(1),
        *ran(1, 1, 1.1, how="suspended"),
        WaitBegan("job-1", kind, 1, seconds),
        event("suspended", 1, 1.1),
    ]


def woken(kind, seconds, at, value=None):
    replay = [WaitBegan("job-1", kind, at, seconds), WaitEnded("job-1", at, value)]
    return [*suspended(kind, seconds), *replay, *completed(1, at, at + 1, 2)]


def children(last=completed):
    """Job 1 calls jobs 2 and 3, of which the last ends at 4 s."""
    jobs = [Accepted(number, "", 0, 0, "completed deadlettered") for number in (2, 3)]
    return [*jobs, Calls("job-1", [2, 3]), *completed(2, 2, 3), *last(3, 2, 4)]


SOUND = {
    "a join after all": [*join("all"), *completed(3, 4, 5), Given("job-3", 5, ["job-2", "job-1"])],
    "a join after any": [*join("any"), *completed(3, 2, 5), Given("job-3", 5, ["job-1"])],
    "a join after a dead letter": [*join("ended", dead), *completed(3, 4, 5), Given("job-3", 5, ["job-1"])],
    "a join skipped for a dead letter": [*join("all", dead), skipped()],
    "a parent deleted to make room": [*join("all"), skipped("is no longer kept"), Fault("redis-full", 3, 6, 7)],
    "a whole sleep": woken("sleep", 2, 3),
    "a signal in time": [*woken("signal", 2, 2, "paid"), Signalled("job-1", 1.05, "paid")],
    "a signal after the timeout": [*woken("signal", 2, 3), Signalled("job-1", 3.5, "paid")],
    "children's results in order": [*children(), *woken("children", None, 4, ["job-2", "job-3"])],
    "a child that failed": [*children(dead), *woken("children", None, 4, CHILD_FAILED)],
    "starts a second apart, less the slack": [*RATED, *claimed(1, 1), *claimed(2, 1.96)],
    "the last trigger's payload": [*TRIGGERS, *completed(2, 1, 2)],
    "a start at the new time": [accepted(1), Rescheduled("job-1", 1, 5), *completed(1, 5, 6)],
    "a job on time": [accepted(1, due=1), *completed(1, 1, 2)],
    "a job from the intake": [Accepted(1, "", 0, 0), *completed(1, 1, 2)],
    "an event delivered twice": [accepted(1), *ran(1, 1, 2), *[event("completed", 1, 2)] * 2],
    "a skip with its reason": [accepted(1, may_end_as="skipped"), event("skipped", 1, 1, 0, reason="held")],
    "a retry after its backoff": [accepted(1, retry_seconds=1), *failed(1, 1, 2), *completed(1, 3, 4, 2)],
    "a rerun after a kill": [accepted(1), Started("job-1", 1, 1, 1, 1), Alive(1, 0, 2), *completed(1, 6, 7, 2, 2)],
    "a frozen process that stops on waking": [*taken_over(), Stalled(1, 2, 9)],
    "a command that was killed in time": command(4),
    "a pid that another process has later": [*command(4), Alive(9, 50, 60)],
    "a keyless job that runs on while cut off": [*handed_on(10, 24), CutOff(3, 2, 20)],
    "a keyless job that runs on into an outage": [
        *handed_on(10, 84),
        CutOff(3, 2, 20),
        Fault("redis-outage", 21, 81, 82),
    ],
    "a keyed job frozen past its lease": [*handed_on(76, 90.1, **KEYED), Stalled(3, 2, 90)],
    "an exit that keeps a key exclusive": [*exited(**KEYED), CutOff(3, 2, 80)],
    "a job that may not run again": [accepted(1, runs_once=True), *ran(1, 1, 2, how="stopped"), GIVEN_UP],
    "a key at its limit": [*keyed(2, key_limit=2), *completed(1, 1, 3), *completed(2, 2, 4)],
    "an ordered key": [*keyed(2, "ordered"), *completed(1, 1, 2), *completed(2, 2, 3)],
    "every occurrence": [*EVERY_TWO, fired(6)],
    "an occurrence recorded as missed": [*EVERY_TWO, MISSED],
    "an early edit": [*EDITED, fired(2), fired(6), fired(9)],
    "a run that the last release dropped": [
        *EDITED,
        fired(2),
        EDITED_AWAY._replace(scheduled_at=6),
        fired(9),
        Fault("rolling-upgrade", 0, 7, 7),
    ],
    "a run that the new version lacks": [*EDITED, fired(2), EDITED_AWAY, fired(6), fired(9)],
    "a late edit": [*EDITED, fired(2), fired(4), fired(6), fired(9)],
}
BROKEN = {
    "a join before the last": (DEPENDANT, [*join("all"), *completed(3, 3.99, 5)]),
    "a join before any": (DEPENDANT, [*join("any"), *completed(3, 1.99, 5)]),
    "a join before the last ending": (DEPENDANT, [*join("ended", dead), *completed(3, 3.99, 5)]),
    "a join despite a dead letter": (DEPENDANT, [*join("all", dead), *completed(3, 5, 6)]),
    "a join made afresh": (DEPENDANT, [*join("any"), *ran(3, 2, 3, pid=2), *completed(3, 4, 5)]),
    "a join revived": (DEPENDANT, [*join("any"), *completed(3, 2, 3), *ran(3, 4, 5, 2)]),
    "a join as two jobs": (DEPENDANT, [*join("any"), *completed(3, 2, 3), Started("other", 1, 1, 4, 3)]),
    "a join skipped for nothing": (DEPENDANT, [*join("all"), skipped("is no longer kept")]),
    "a join skipped although one completed": (DEPENDANT, [*join("any", dead), skipped()]),
    "a join skipped although any ending would do": (DEPENDANT, [*join("ended", dead), skipped()]),
    "a join that lacks a result": (DEPENDANT, [*join("all"), *completed(3, 4, 5), Given("job-3", 5, ["job-1"])]),
    "a join with no result": (DEPENDANT, [*join("any"), *completed(3, 4, 5), Given("job-3", 5, [])]),
    "a join never released": (HANGING, join("all")),
    "a join never skipped": (HANGING, join("all", dead)),
    "a workflow that never ends": (HANGING, [LeftRunning("flow")]),
    "a signal that wakes nothing": (HANGING, [*suspended("signal"), Signalled("job-1", 1.05, "paid")]),
    "a short sleep": (HANGING, woken("sleep", 2, 2.998)),
    "an early timeout": (HANGING, woken("signal", 2, 2.998)),
    "a timeout that was not asked for": (HANGING, woken("signal", None, 3)),
    "a signal lost to the timeout": (HANGING, [*woken("signal", 2, 3), Signalled("job-1", 2.99, "paid")]),
    "another signal's value": (HANGING, [*woken("signal", 2, 2, "other"), Signalled("job-1", 1.05, "paid")]),
    "a replay with another value": (HANGING, [*woken("signal", 2, 3), WaitEnded("job-1", 4, "paid")]),
    "a parent ahead of its child": (HANGING, [*children(), *woken("children", None, 3.9, ["job-2", "job-3"])]),
    "children's results out of order": (HANGING, [*children(), *woken("children", None, 4, ["job-3", "job-2"])]),
    "a child's failure unseen": (HANGING, [*children(dead), *woken("children", None, 4, ["job-2", "job-3"])]),
    "a suspension from someone else": (OWNER, [accepted(1), *ran(1, 1, 2), event("suspended", 1, 2)]),
    "starts too close together": (RATES, [*RATED, *claimed(1, 1), *claimed(2, 1.9)]),
    "an earlier trigger's payload": (TRIGGER, [*TRIGGERS, Started("job-2", 1, 1, 1, 1), event("completed", 2, 2)]),
    "a start at the old time": (EARLY, [accepted(1), Rescheduled("job-1", 1, 5), *completed(1, 2, 3)]),
    "never ran": (LOST, [accepted(1)]),
    "never ran, from the intake": (LOST, [Accepted(1, "", 0, 0)]),
    "never ended": (LOST, [accepted(1), *ran(1, 1, 2)]),
    "completed unrun": (LOST, [accepted(1), event("completed", 1, 1)]),
    "skipped with no reason": (LOST, [accepted(1, may_end_as="skipped"), event("skipped", 1, 1, 0)]),
    "skipped with no cause": (LOST, [accepted(1), event("skipped", 1, 1, 0, reason="held")]),
    "a tenth of a millisecond early": (EARLY, [accepted(1, due=1), *completed(1, 0.9999, 2)]),
    "an early retry": (EARLY, [accepted(1, retry_seconds=1), *failed(1, 1, 2), *completed(1, 2.998, 4, 2)]),
    "an early occurrence": (EARLY, [*EVERY_TWO, fired(6)._replace(at=5.9999)]),
    "a run after the end": (DONE, [accepted(1), *completed(1, 1, 2), *ran(1, 3, 4, 2)]),
    "two endings": (DONE, [accepted(1), *completed(1, 1, 2), event("cancelled", 1, 3, reason="asked")]),
    "a run after a cancel": (DONE, [accepted(1), Cancelled("job-1", 0.5), *completed(1, 1, 2)]),
    "one submit as two jobs": (DONE, [accepted(1), *completed(1, 1, 2), Started("other", 1, 1, 3, 1)]),
    "one attempt twice": (OWNER, [accepted(1), *ran(1, 1, 2, pid=2), *completed(1, 3, 4)]),
    "two attempts at once": (OWNER, [accepted(1), *ran(1, 1, 5, pid=2), *completed(1, 3, 4, 2)]),
    "a lease taken from a live process": (OWNER, taken_over(stopped_at=5.5)),
    "a lease taken before its time": (OWNER, [*taken_over(at=4.9), Stalled(1, 2, 9)]),
    "a frozen process that works on": (OWNER, [*taken_over(stopped_at=9.6), Stalled(1, 2, 9)]),
    "a stall that is noted twice": (OWNER, [*taken_over(stopped_at=10), Stalled(1, 2, 9), Stalled(1, 2, 9)]),
    "a keyless job taken from a live executor": (OWNER, handed_on(10, 11)),
    "a keyless job taken after a brief silence": (OWNER, [*handed_on(10, 11), CutOff(3, 8, 11)]),
    "a keyless job taken in an outage of Redis": (OWNER, [*handed_on(62, 63), Fault("redis-outage", 2, 61, 63)]),
    "a keyless job that runs on within reach": (OWNER, [*handed_on(10, 25.1), CutOff(3, 2, 20)]),
    "a keyless job past an explicit lease": (OWNER, [*taken_over(), CutOff(1, 0, 9)]),
    "a keyed job that runs on while cut off": (OWNER, [*handed_on(76, 77, **KEYED), CutOff(3, 2, 80)]),
    "a keyed job taken on the short lease": (OWNER, [*handed_on(10, 20.1, **KEYED), Stalled(3, 2, 20)]),
    "a second start that was forbidden": (OWNER, [accepted(1, runs_once=True), *ran(1, 1, 2), *completed(1, 3, 4, 2)]),
    "given up although it may run again": (LOST, [accepted(1), *ran(1, 1, 2, how="stopped"), GIVEN_UP]),
    "a command that outlives its key": (KEYS, command(6.1)),
    "a command that outlives its frozen executor's key": (KEYS, [*command(6.1), Stalled(1, 2, 9)]),
    "an outcome from someone else": (OWNER, [accepted(1), *ran(1, 1, 3), event("completed", 1, 2)]),
    "two outcomes": (OWNER, [accepted(1), *completed(1, 1, 2), event("lease_lost", 1, 3)]),
    "two holders": (KEYS, [*keyed(2), *completed(1, 1, 3), *completed(2, 2.9999, 4)]),
    "three of two": (KEYS, [*keyed(3, key_limit=2), *completed(1, 1, 5), *completed(2, 2, 5), *completed(3, 3, 4)]),
    "out of order": (ORDER, [*keyed(2, "ordered"), *completed(2, 1, 2), *completed(1, 2, 3)]),
    "a retry overtaken": (ORDER, [*keyed(2, "ordered"), *failed(1, 1, 2), *completed(2, 2, 3), *completed(1, 3, 4, 2)]),
    "a missing occurrence": (OCCURRENCE, EVERY_TWO),
    "a double occurrence": (OCCURRENCE, [*EVERY_TWO, fired(6), fired(6, "again")]),
    "both run and missed": (OCCURRENCE, [*EVERY_TWO, fired(6), MISSED]),
    "missed with no reason": (OCCURRENCE, [*EVERY_TWO, MISSED._replace(reason=None)]),
    "an occurrence while paused": (OCCURRENCE, [*EVERY_TWO, fired(6), fired(10)]),
    "a time that both versions have": (OCCURRENCE, [*EDITED, fired(2), fired(9)]),
    "a run lost to an edit": (OCCURRENCE, [*EDITED, fired(2), EDITED_AWAY._replace(scheduled_at=6), fired(9)]),
    "the old version after an edit": (OCCURRENCE, [*EDITED, fired(2), fired(6), fired(8), fired(9)]),
    "a service that exited": (RESTART, [Trouble("executor-1 exited", 1)]),
    "an exit that no fault explains": (RESTART, [*exited(**KEYED), CutOff(3, 60, 80)]),
    "an exit with no key at stake": (RESTART, [*exited(), CutOff(3, 2, 80)]),
    "a crash during a fault": (RESTART, [*exited(-6, **KEYED), CutOff(3, 2, 80)]),
    "a false alarm in the audit log": (ALARM, [accepted(1), *completed(1, 1, 2), DATA_LOSS]),
    "a false alarm in the metrics": (ALARM, [accepted(1), *completed(1, 1, 2), LossAlarm("planner-1", 3)]),
}


def verdict(notes):
    return check(History(Notes([Leasing(1, 0, 4, False), Leasing(2, 0, 4, False), Leasing(3, 0, 75, True), *notes])))


@pytest.mark.parametrize("case", SOUND)
def test_a_sound_ledger_passes(case):
    assert verdict(SOUND[case]) == {}


@pytest.mark.parametrize("case", BROKEN)
def test_a_broken_promise_is_named(case):
    promise, notes = BROKEN[case]
    assert promise in verdict(notes)


def test_a_waking_is_no_rerun_and_a_dependant_is_not_late():
    result = judge(Notes([*woken("sleep", 2, 3), accepted(2, is_held=True), *completed(2, 50, 51)]))
    assert (result.reruns, result.repeats, result.lateness) == (0, 0, [1])


def test_an_alarm_is_not_false_if_a_job_was_lost():
    assert list(verdict([accepted(1), DATA_LOSS])) == [LOST]


def test_a_ledger_is_read_back_without_a_line_that_a_kill_cut_short(tmp_path):
    ledger = Ledger(tmp_path)
    ledger.note(accepted(1), Alive(1, 0, 2))
    ledger.close()
    with next(tmp_path.iterdir()).open("a") as file:
        file.write('["Alive",2')
    notes = Notes.read(tmp_path)
    assert (notes.of(Accepted), notes.of(Alive)) == ([accepted(1)], [Alive(1, 0, 2)])


def test_an_ending_whose_event_a_loss_took_counts_only_if_the_rebuild_kept_it():
    notes = [
        DataLost(100, 101, 110),
        accepted(1, may_end_as="deadlettered"),
        *ran(1, 10, 11, how="failed"),
        accepted(2),
        ScheduleSet("often", 10, 5, 5),
        ScheduleSet("often", 0, 15, 15),
    ]
    kept = [Kept("job-1", 114), Kept("job-2", 114), Kept(None, 114, "often", 10)]

    assert check(History(Notes(notes)), JOURNAL_CHECKS) == {
        "No acknowledged job is lost": ["job job-1 ran, but never ended", "job job-2 never ran"],
        "No due time is lost": ["often at 10 has no job and no record of being missed"],
    }
    assert check(History(Notes(notes + kept)), JOURNAL_CHECKS) == {
        "No acknowledged job is lost": ["job job-2 never ran"]
    }


@pytest.mark.parametrize(("stopped_at", "is_lost"), [(99, False), (90, True)])
def test_an_unrecorded_ending_is_timed_by_its_run_if_the_acknowledgement_came_later(stopped_at, is_lost):
    job = Accepted(1, "job-1", 112, 0, may_end_as="completed cancelled")
    notes = [DataLost(100, 101, 110), job, *ran(1, stopped_at, stopped_at, how="stopped")]
    assert bool(check(History(Notes(notes)), JOURNAL_CHECKS)) == is_lost


@pytest.mark.parametrize(("seen_at", "is_lost"), [((), True), ((114,), True), ((114, 214), False)])
def test_a_dead_letter_with_no_event_must_outlast_every_rebuild_however_near_a_loss_it_failed(seen_at, is_lost):
    job = [accepted(1, may_end_as="deadlettered"), *ran(1, 99, 99, how="failed")]
    notes = [DataLost(100, 101, 110), DataLost(200, 201, 210), *job, *(Kept("job-1", at) for at in seen_at)]
    assert bool(check(History(Notes(notes)), JOURNAL_CHECKS)) == is_lost
