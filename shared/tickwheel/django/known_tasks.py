"""The project's tasks, by their paths. A job's type is looked up among them, and never imported."""

import sys
from types import ModuleType
from typing import Any

from tickwheel.django.project import import_project
from tickwheel.django.tasks_api import Task

_known: dict[str, Any] = {}


def find_tasks() -> dict[str, Any]:
    """Return every task that is a global of some module, once the project's own modules have been imported."""
    import_project()
    for module in sys.modules.copy().values():
        # `isinstance` and `vars` would make Django's lazy objects, and lazy modules, load themselves.
        members = object.__getattribute__(module, "__dict__") if issubclass(type(module), ModuleType) else {}
        for name, value in members.copy().items():
            # The task as it was declared comes before any variant that `using` has made of it.
            if issubclass(type(value), Task) and (name == value.name or value.module_path not in _known):
                _known[value.module_path] = value
    return _known.copy()


def find_task(path: str) -> Any | None:
    return _known.get(path) or find_tasks().get(path)
