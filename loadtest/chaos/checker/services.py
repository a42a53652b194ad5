"""The promises about the services themselves."""

from collections.abc import Iterator

from loadtest.chaos.checker.history import History
from loadtest.chaos.checker.jobs import done_is_done, nothing_accepted_is_lost
from loadtest.chaos.notes import Exited, LossAlarm, Trouble

# An executor exits with 1, or its guard kills it.
_STATUSES_TO_SAVE_A_KEY = (1, -9)
# An exit is noticed within this long.
_NOTICING_SECONDS = 2


def no_manual_restart(history: History) -> Iterator[str]:
    yield from (trouble.what for trouble in history.notes.of(Trouble))
    yield from (each.what for each in history.notes.of(Exited) if not _was_to_save_a_key(history, each))


def no_false_alarm(history: History) -> Iterator[str]:
    if (
        (alarms := loss_alarms(history))
        and not any(nothing_accepted_is_lost(history))
        and not any(done_is_done(history))
    ):
        yield from (f"{alarm}, but nothing was lost" for alarm in alarms)


def loss_alarms(history: History) -> list[str]:
    events = [f"a data_loss event was recorded at {each.at}" for each in history.events if each.event == "data_loss"]
    return events + sorted({f"{each.service} counted lost data" for each in history.notes.of(LossAlarm)})


def _was_to_save_a_key(history: History, exit: Exited) -> bool:
    """An executor must end if it runs a keyed job in its own process, and a fault has used up most of that lease."""
    if exit.status not in _STATUSES_TO_SAVE_A_KEY:
        return False
    for runs in history.runs_of.values():
        for run in runs:
            if run.start.pid == exit.pid and run.start.at < exit.at and not history.is_keyless(run):
                lease = history.leasing(run).seconds
                unheard = history.reach.without_redis(exit.pid, exit.at - lease - _NOTICING_SECONDS, exit.at)
                was_running = (
                    run.ended_at + history.reach.frozen(exit.pid, run.ended_at, exit.at) > exit.at - _NOTICING_SECONDS
                )
                if run.start.handler != "http" and was_running and unheard > lease / 2:
                    return True
    return False
