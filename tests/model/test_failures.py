"""What is stored of an exception shows its message and its frames, whatever the exception does."""

import pytest

from tickwheel import Abort, Retry
from tickwheel.internal.model import outcomes
from tickwheel.internal.model.failures import describe_failure


class Mute(Exception):
    def __str__(self):
        raise SystemExit


class Prickly(Exception):
    def __getattr__(self, name):
        raise KeyError(name)


def with_notes(error):
    for number in range(5000):
        error.add_note(f"note {number}")
    return error


def charge_card(error, depth=0):
    if depth:
        # Two lines, since Python folds the frames that repeat one.
        if depth % 2:
            charge_card(error, depth - 1)
        charge_card(error, depth - 1)
    raise error


def stored(call):
    try:
        call()
    except BaseException as error:
        message, details = describe_failure(error)
    return outcomes.failed({}, 0, message, **details)


@pytest.mark.parametrize(
    "error",
    [
        ValueError("declined " + "x" * 5_000_000),
        ValueError("declined" + "\n  line" * 500_000),
        ValueError("x" * 5_000_000 + " declined"),
        ValueError("declined \ud800" + "\ud800" * 100_000),
        with_notes(ValueError("declined")),
        ExceptionGroup("many", [ValueError("declined" + "\n" * 9000)] * 100),
        Mute("declined"),
        Prickly("declined"),
    ],
    ids=["long", "many lines", "cause at the end", "surrogates", "notes", "group", "mute", "prickly"],
)
def test_the_message_and_the_frames_both_survive(error):
    details = stored(lambda: charge_card(error))["details"]

    assert "declined" in details["error"] and len(details["error"]) <= 2048
    assert "in charge_card" in details["traceback"] and len(details["traceback"]) <= 8192


def test_every_exception_of_a_deep_chain_keeps_its_message():
    def fail_in_turn(*messages):
        try:
            if messages[1:]:
                fail_in_turn(*messages[1:])
        finally:
            charge_card(ValueError(messages[0]), depth=200)

    trace = stored(lambda: fail_in_turn("last", "middle", "first"))["details"]["traceback"]

    assert [line for line in trace.splitlines() if line.startswith("ValueError")] == [
        f"ValueError: {message}" for message in ("first", "middle", "last")
    ]


def test_a_retry_or_an_abort_is_obeyed_from_within_a_task_group():
    assert stored(lambda: charge_card(ExceptionGroup("tasks", [Retry(after=77)])))["retry_ms"] == 77_000
    aborted = stored(lambda: charge_card(ExceptionGroup("tasks", [Retry(), Abort("no such card")])))
    assert aborted["reason"] == "aborted: no such card"
