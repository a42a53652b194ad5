"""The promise about waits: each one ends, no sooner than it should, and with the right value."""

from collections.abc import Iterator

from loadtest.chaos.checker.history import ENDINGS, MILLISECOND, History
from loadtest.chaos.notes import CHILD_FAILED, Calls, Depends, LeftRunning, Signalled, WaitBegan, WaitEnded


def no_wait_is_left_hanging(history: History) -> Iterator[str]:
    notes = history.notes
    # A job has one wait, whose time counts from no earlier than the first attempt to reach it.
    waits = {each.job_id: each for each in sorted(notes.of(WaitBegan), key=lambda each: -each.at)}
    signals = {each.job_id: each for each in notes.of(Signalled)}
    calls = {each.job_id: each for each in notes.of(Calls)}
    yield from _all_come_to_an_end(history, waits)
    values: dict[str, object] = {}
    for end in notes.of(WaitEnded):
        wait = waits[end.job_id]
        if values.setdefault(end.job_id, end.value) != end.value:
            yield f"the wait of job {end.job_id} gave both {values[end.job_id]!r} and {end.value!r}"
        if wait.kind == "children":
            # A job whose submit was never acknowledged has no note of its children.
            yield from _gives_the_childrens_results(history, calls[end.job_id], end) if end.job_id in calls else ()
        else:
            yield from ends_by_its_time_or_signal(wait, signals.get(end.job_id), end)


def _all_come_to_an_end(history: History, waits: dict[str, WaitBegan]) -> Iterator[str]:
    for job in history.notes.of(Depends):
        if not history.recorded(job.job_id, *ENDINGS) and all(history.recorded(id, *ENDINGS) for id in job.on):
            yield f"job {job.job_id} never ended, although all its dependencies did"
    for id, wait in waits.items():
        if not history.recorded(id, *ENDINGS):
            yield f"job {id} began to wait for its {wait.kind}, and never ended"
    for each in history.notes.of(LeftRunning):
        yield f"the workflow {each.workflow_id} never ended"


def ends_by_its_time_or_signal(wait: WaitBegan, signal: Signalled | None, end: WaitEnded) -> Iterator[str]:
    name = f"the wait of job {wait.job_id} for its {wait.kind}"
    if end.value is not None:
        if signal and end.value != signal.value:
            yield f"{name} gave {end.value!r}, but {signal.value!r} was sent"
    elif wait.seconds is None:
        yield f"{name} timed out, although it had no timeout"
    elif (early := wait.at + wait.seconds - end.at) > MILLISECOND:
        yield f"{name} ended {early:.4f} s early"
    elif signal and signal.at + MILLISECOND < wait.at + wait.seconds:
        yield f"{name} timed out, although the signal had been acknowledged in time"


def _gives_the_childrens_results(history: History, call: Calls, end: WaitEnded) -> Iterator[str]:
    """Each child returns its own id."""
    ids = [history.ids_of.get(number, [""])[0] for number in call.numbers]
    if max(history.ended_at(id, *ENDINGS) for id in ids) > end.at + MILLISECOND:
        yield f"job {call.job_id} went on before all its children had ended"
    results = ids if len(ids) > 1 else ids[0]
    expected = results if all(history.recorded(id, "completed") for id in ids) else CHILD_FAILED
    if end.value != expected:
        yield f"the children of job {call.job_id} gave {end.value!r}, and not {expected!r}"
