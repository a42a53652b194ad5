"""The Tasks API that the project uses: Django's own, or the `django-tasks` backport."""

from importlib import import_module

import django
from django.conf import settings

# Under Django 6 both can be imported, so only the project's settings tell which one its tasks belong to.
_is_backport = django.VERSION < (6,) or any(app.partition(".")[0] == "django_tasks" for app in settings.INSTALLED_APPS)
PACKAGE = "django_tasks" if _is_backport else "django.tasks"

task_backends = import_module(PACKAGE).task_backends
BaseTaskBackend = import_module(f"{PACKAGE}.backends.base").BaseTaskBackend
BACKENDS_FOR_TESTS = (
    import_module(f"{PACKAGE}.backends.dummy").DummyBackend,
    import_module(f"{PACKAGE}.backends.immediate").ImmediateBackend,
)
signals = import_module(f"{PACKAGE}.signals")

_base = import_module(f"{PACKAGE}.base")
DEFAULT_ALIAS: str = _base.DEFAULT_TASK_BACKEND_ALIAS
Status = _base.TaskResultStatus
Task = _base.Task
TaskContext = _base.TaskContext
TaskError = _base.TaskError
TaskResult = _base.TaskResult
normalize_json = _base.normalize_json

_exceptions = import_module(f"{PACKAGE}.exceptions")
InvalidTask = _exceptions.InvalidTaskError if _is_backport else _exceptions.InvalidTask
TaskResultDoesNotExist = _exceptions.TaskResultDoesNotExist
