"""The texts by which a job's tags are found."""

from collections.abc import Iterator
from typing import Any

import orjson


def tag_texts(tags: Any) -> set[str]:
    """Return each member of a list; or each name of an object, alone and as `name:value`."""
    return set(_texts(tags)) if isinstance(tags, dict | list) else set()


def _texts(tags: dict[str, Any] | list[Any]) -> Iterator[str]:
    if isinstance(tags, list):
        yield from _scalars(tags)
        return
    for name, value in tags.items():
        yield name
        yield from (f"{name}:{text}" for text in _scalars(value if isinstance(value, list) else [value]))


def _scalars(values: list[Any]) -> Iterator[str]:
    for value in values:
        if isinstance(value, str):
            yield value
        elif isinstance(value, int | float):
            yield orjson.dumps(value).decode()
