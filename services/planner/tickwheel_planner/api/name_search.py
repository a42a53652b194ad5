"""Finding schedules and keys by parts of their names."""

from collections.abc import Callable
from typing import Annotated

from fastapi import Query

from tickwheel.internal.model.fields import SearchText

NameText = Annotated[SearchText | None, Query(description="Each of its words must be in the name, in any case.")]


def name_matcher(text: str | None) -> Callable[[str], bool]:
    words = (text or "").casefold().split()
    return lambda name: all(word in name.casefold() for word in words)
