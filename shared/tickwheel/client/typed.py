"""Giving a handler in place of a job's type: what type checkers see, and the fields that the handler stands for."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Protocol, TypeVar
from weakref import WeakKeyDictionary

from tickwheel.errors import InvalidInput

if TYPE_CHECKING:
    from tickwheel.job import Job

Payload = TypeVar("Payload")

# For each function, this has the default fields of each type that it handles.
_defaults: WeakKeyDictionary[Callable[..., Any], dict[str, Mapping[str, Any]]] = WeakKeyDictionary()


class HandlerOf(Protocol[Payload]):
    """A function that `@app.handler` has registered, and that takes a `Job[Payload]`."""

    def __call__(self, job: "Job[Payload]", /) -> Any: ...


def remember_handler(function: Callable[..., Any], type: str, defaults: Mapping[str, Any]) -> None:
    # A callable object that cannot be hashed can still be submitted by name.
    with suppress(TypeError):
        _defaults.setdefault(function, {})[type] = defaults


def fields_of_handler(function: Callable[..., Any]) -> dict[str, Any]:
    """Return a handler's type and default fields. Further decorators may have been put around it."""
    types = _types_of(inspect.unwrap(function, stop=lambda layer: bool(_types_of(layer))))
    if len(types) == 1:
        [(type, defaults)] = types.items()
        return {**defaults, "type": type}
    name = getattr(function, "__qualname__", function)
    problem = f"handles {' and '.join(map(repr, types))}" if types else "was not registered with @app.handler"
    raise InvalidInput(f"type: {name} {problem}; give the type's name instead")


def _types_of(function: Callable[..., Any]) -> dict[str, Mapping[str, Any]]:
    with suppress(TypeError):
        return _defaults.get(function, {})
    return {}
