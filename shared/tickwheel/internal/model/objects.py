"""The JSON form of a pydantic model or a dataclass, refused if it would hide or change any of the object's values.

This module imports pydantic, which is slow, so it is loaded only when such an object is met.
"""

import dataclasses
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from datetime import datetime
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, Secret, SecretBytes, SecretStr, TypeAdapter

from tickwheel.errors import InvalidInput

_ALWAYS_WHOLE = {str, int, bool, type(None)}


def json_form(value: Any) -> Any:
    """A dataclass's fields are left for the caller to encode. orjson would drop those that start with an underscore."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True)
    attributes = getattr(value, "__dict__", {})
    return {name: each for name, each in attributes.items() if not name.startswith("_")} | (_fields(value) or {})


def check_survives(value: Any, encode: Callable[[], bytes], is_read_back: bool) -> None:
    """Raise if the JSON form lacks a value; or, with `is_read_back`, if it would be validated into another object."""
    # A generic class does not say what its fields hold. The handler's annotation will.
    is_read_back = is_read_back and not getattr(type(value), "__parameters__", ())
    loss = None if is_read_back else _first_loss(value)
    if loss is None and not is_read_back:
        return
    try:
        read_back = _adapter(value.__class__).validate_json(encode())
        changed = None if read_back == value else next(_changes(value, read_back, type(value).__name__), None)
    except Exception:
        # A handler that validates it will fail in the open, and one that takes plain JSON gets every value.
        problem = _first_loss(value)
    else:
        problem = changed and (_first_loss(value) or f"{changed} would be read back as another value")
    if problem:
        raise InvalidInput(f"{problem}; send a dict of the values that are meant to travel")


def _first_loss(value: Any) -> str | None:
    """A dataclass has none of its own, since each of its fields is encoded and checked apart."""
    dumped = value.model_dump(mode="json", by_alias=False) if _is_model(value) else None
    return next(_losses(value, dumped, type(value).__name__), None)


def _losses(value: Any, dumped: Any, path: str) -> Iterator[str]:
    """What a model's dump hides. A shape that a custom serializer made is taken as meant."""
    if (fields := _fields(value)) is not None:
        dumped = {"root": dumped} if getattr(value, "__pydantic_root_model__", False) else dumped
        for name, field in fields.items() if isinstance(dumped, dict) else ():
            if name not in dumped:
                if not _is_default(value, name, field) and not _has_own_serializer(value):
                    yield f"{path}.{name} would be left out, since it is excluded or belongs to a subclass"
            elif type(field) not in _ALWAYS_WHOLE:
                yield from _losses(field, dumped[name], f"{path}.{name}")
    elif isinstance(value, Secret | SecretStr | SecretBytes):
        if dumped in (str(value), "**********") and value.get_secret_value():
            yield f"{path} is a secret, which would arrive as asterisks"
    elif isinstance(value, float) and not math.isfinite(value) and not isinstance(dumped, str):
        yield f"{path} is NaN or infinity, which JSON cannot carry"
    elif isinstance(value, Mapping) and isinstance(dumped, dict):
        for (name, each), its_dump in zip(value.items(), dumped.values(), strict=False):
            yield from _losses(each, its_dump, f"{path}[{name!r}]")
    elif isinstance(value, Collection) and isinstance(dumped, list):
        for place, (each, its_dump) in enumerate(zip(value, dumped, strict=False)):
            if type(each) not in _ALWAYS_WHOLE:
                yield from _losses(each, its_dump, f"{path}[{place}]")


def _changes(sent: Any, read: Any, path: str) -> Iterator[str]:
    """The paths at which two values differ. Private attributes are no part of a model's value."""
    if (fields := _fields(sent)) is not None:
        if not isinstance(read, type(sent)):
            yield path
            return
        for name, field in fields.items():
            yield from _changes(field, getattr(read, name, None), f"{path}.{name}")
    elif isinstance(sent, Mapping) and isinstance(read, Mapping) and sent.keys() == read.keys():
        for name, each in sent.items():
            yield from _changes(each, read[name], f"{path}[{name!r}]")
    elif isinstance(sent, list | tuple) and isinstance(read, list | tuple) and len(sent) == len(read):
        for place, (each, its_copy) in enumerate(zip(sent, read, strict=True)):
            yield from _changes(each, its_copy, f"{path}[{place}]")
    elif isinstance(sent, datetime) and isinstance(read, datetime):
        # In the hour that daylight saving repeats, Python calls no time equal to one in another zone.
        if sent.isoformat() != read.isoformat() and sent != read:
            yield path
    elif (sent == read) is False:
        yield path


def _fields(value: Any) -> dict[str, Any] | None:
    if isinstance(value, BaseModel):
        declared = type(value).__pydantic_fields__
        return {name: each for name, each in vars(value).items() if name in declared} | (value.model_extra or {})
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        names = [each.name for each in dataclasses.fields(value) if not _is_private(each)]
        return {name: getattr(value, name) for name in names if hasattr(value, name)}
    return None


def _is_private(field: dataclasses.Field[Any]) -> bool:
    """Such a field, perhaps a lock or a cache, is no part of the object's value."""
    return field.name.startswith("_") and not (field.init and field.compare)


def _is_model(value: Any) -> bool:
    return isinstance(value, BaseModel)


def _is_default(owner: Any, name: str, value: Any) -> bool:
    field = type(owner).model_fields.get(name) if _is_model(owner) else None
    return field is not None and (field.default == value) is True


def _has_own_serializer(value: Any) -> bool:
    return _is_model(value) and bool(value.__pydantic_decorators__.model_serializers)


@lru_cache(maxsize=1024)
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
