"""Naming the steps that a retry is to clear."""

from collections.abc import Collection, Iterable
from typing import Literal

from tickwheel.errors import InvalidInput
from tickwheel.internal.model.problems import unknown_name

# An empty list clears none.
StepsToClear = Literal["all"] | list[str]
_MOST_NAMED = 5


def check_step_names(names: Iterable[str], known: Collection[str]) -> None:
    if unknown := [name for name in names if name not in known]:
        named = ", ".join(repr(name[:255]) for name in unknown[:_MOST_NAMED])
        more = f" and {len(unknown) - _MOST_NAMED:,} more" if len(unknown) > _MOST_NAMED else ""
        raise InvalidInput(f"clear_steps: {named}{more}: {unknown_name('step', unknown[0], known)}")
