"""Tickwheel, a distributed job scheduler on Redis and Kafka.

The names in `__all__` are public, and so are the modules `replies`, `insights`, `testing`, `outbox` and `django`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tickwheel.errors import (
    Abort,
    BulkError,
    ChildFailed,
    Conflict,
    Forbidden,
    InvalidInput,
    JobFailed,
    LeaseLost,
    NotFound,
    RateLimited,
    Retry,
    SetupError,
    TickwheelError,
    TooLarge,
    Unauthorized,
    Unavailable,
    WaitTimeout,
)
from tickwheel.job_id import JobId

if TYPE_CHECKING:
    from tickwheel.app import App
    from tickwheel.client.awaiting import AsyncClient
    from tickwheel.client.blocking import Client
    from tickwheel.job import Job
    from tickwheel.publisher import KafkaPublisher
    from tickwheel.workflow import Workflow

__version__ = "0.2.0"
__all__ = [
    "Abort",
    "App",
    "AsyncClient",
    "BulkError",
    "ChildFailed",
    "Client",
    "Conflict",
    "Forbidden",
    "InvalidInput",
    "Job",
    "JobFailed",
    "JobId",
    "KafkaPublisher",
    "LeaseLost",
    "NotFound",
    "RateLimited",
    "Retry",
    "SetupError",
    "TickwheelError",
    "TooLarge",
    "Unauthorized",
    "Unavailable",
    "WaitTimeout",
    "Workflow",
]

# These names are loaded on first use, so that a program that only submits jobs imports little.
_MODULES = {
    "App": "app",
    "AsyncClient": "client.awaiting",
    "Client": "client.blocking",
    "Job": "job",
    "KafkaPublisher": "publisher",
    "Workflow": "workflow",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'tickwheel' has no attribute {name!r}")
    return getattr(import_module(f"tickwheel.{_MODULES[name]}"), name)
