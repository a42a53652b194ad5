"""What a workflow's member does in every system. The peers import this too, so it needs only the standard library."""

from collections.abc import Iterable

from loadtest.harness.recorder import note_start


def run_member(number: int, inputs: Iterable[int]) -> int:
    """Note the sum of the dependencies' results in place of a due time, and return this member's result."""
    received = sum(inputs)
    note_start(number, received)
    return result_of(number, received)


def result_of(number: int, received: int) -> int:
    """No result is zero and no two parts share one, so a sum shows a result that is missing or is another's."""
    return received + number + 1
