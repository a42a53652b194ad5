"""Tickwheel for Django: an app, an outbox, and a backend for the Tasks API.

The outbox needs "tickwheel.django" in INSTALLED_APPS.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tickwheel.django.backend import TickwheelBackend
    from tickwheel.django.django_app import DjangoApp, app
    from tickwheel.django.outbox import Outbox

__all__ = ["DjangoApp", "Outbox", "TickwheelBackend", "app"]

# These are loaded on first use, because Django imports this package before its apps are ready.
_MODULES = {"DjangoApp": "django_app", "Outbox": "outbox", "TickwheelBackend": "backend", "app": "django_app"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'tickwheel.django' has no attribute {name!r}")
    return getattr(import_module(f"tickwheel.django.{_MODULES[name]}"), name)
