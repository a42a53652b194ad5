"""Tickwheel for Django: an outbox, and a backend for the Tasks API. Add "tickwheel.django" to INSTALLED_APPS."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tickwheel.django.backend import TickwheelBackend
    from tickwheel.django.outbox import Outbox

__all__ = ["Outbox", "TickwheelBackend"]

# These are loaded on first use, because Django imports this package before its apps are ready.
_MODULES = {"Outbox": "outbox", "TickwheelBackend": "backend"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'tickwheel.django' has no attribute {name!r}")
    return getattr(import_module(f"tickwheel.django.{_MODULES[name]}"), name)
