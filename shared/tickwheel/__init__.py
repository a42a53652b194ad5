"""Tickwheel, a distributed job scheduler on Redis and Kafka.

Public are the names in `__all__` and `tickwheel.testing`; every other module is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tickwheel.errors import (
    Conflict,
    Forbidden,
    InvalidInput,
    LeaseLost,
    NotFound,
    RateLimited,
    TickwheelError,
    TooLarge,
    Unauthorized,
    Unavailable,
    WaitTimeout,
)

if TYPE_CHECKING:
    from tickwheel.app import App
    from tickwheel.job import Abort, Job, Retry

__version__ = "0.1.0"
__all__ = [
    "Abort",
    "App",
    "Conflict",
    "Forbidden",
    "InvalidInput",
    "Job",
    "LeaseLost",
    "NotFound",
    "RateLimited",
    "Retry",
    "TickwheelError",
    "TooLarge",
    "Unauthorized",
    "Unavailable",
    "WaitTimeout",
]

# Loaded on first use, so that a program that only submits jobs imports little.
_MODULES = {
    "Abort": "job",
    "App": "app",
    "Job": "job",
    "Retry": "job",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'tickwheel' has no attribute {name!r}")
    return getattr(import_module(f"tickwheel.{_MODULES[name]}"), name)
