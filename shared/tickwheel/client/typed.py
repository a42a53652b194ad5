"""Giving a handler in place of a job's type: what type checkers see, and the fields that the handler stands for."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar
from weakref import WeakKeyDictionary, WeakMethod

from tickwheel.errors import InvalidInput

if TYPE_CHECKING:
    from tickwheel.job import Job

Payload = TypeVar("Payload")


class _Registration(NamedTuple):
    defaults: Mapping[str, Any]
    # This is weak because it leads to the function, which would then never be forgotten.
    check_payload: "WeakMethod[Callable[[Any], None]]"


# For each function, this has each type that it handles.
_registered: WeakKeyDictionary[Callable[..., Any], dict[str, _Registration]] = WeakKeyDictionary()


class HandlerOf(Protocol[Payload]):
    """A function that `@app.handler` has registered, and that takes a `Job[Payload]`."""

    def __call__(self, job: "Job[Payload]", /) -> Any: ...


def remember_handler(
    function: Callable[..., Any], type: str, defaults: Mapping[str, Any], check_payload: Callable[[Any], None]
) -> None:
    # A callable object that cannot be hashed can still be submitted by name.
    with suppress(TypeError):
        _registered.setdefault(function, {})[type] = _Registration(
            {**defaults, "type": type}, WeakMethod(check_payload)
        )


def fields_of_handler(function: Callable[..., Any]) -> dict[str, Any]:
    """Return a handler's type and default fields."""
    return {**_registration_of(function).defaults}


def check_payload_for(function: Callable[..., Any], payload: Any) -> None:
    if check := _registration_of(function).check_payload():
        check(payload)


def _registration_of(function: Callable[..., Any]) -> _Registration:
    """Further decorators may have been put around the function."""
    types = _types_of(inspect.unwrap(function, stop=lambda layer: bool(_types_of(layer))))
    if len(types) == 1:
        return next(iter(types.values()))
    name = getattr(function, "__qualname__", function)
    problem = f"handles {' and '.join(map(repr, types))}" if types else "was not registered with @app.handler"
    raise InvalidInput(f"type: {name} {problem}; give the type's name instead")


def _types_of(function: Callable[..., Any]) -> dict[str, _Registration]:
    with suppress(TypeError):
        return _registered.get(function, {})
    return {}
