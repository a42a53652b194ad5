"""`DjangoApp`: an `App` that also runs a Django project's tasks, and looks after its database connections."""

import inspect
import os

from django.conf import ENVIRONMENT_VARIABLE, settings

from tickwheel.app import App
from tickwheel.django.connections import around_job
from tickwheel.django.project import import_project
from tickwheel.errors import SetupError
from tickwheel.internal.model.settings import Settings


class DjangoApp(App):
    """Making one does nothing to Django, so any module may import it. An executor sets Django up as it starts."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)
        self._arounds.append(around_job)
        self._is_loaded = False

    def _load(self) -> None:
        if self._is_loaded:
            return
        if not (settings.configured or os.environ.get(ENVIRONMENT_VARIABLE)):
            raise SetupError(f"set {ENVIRONMENT_VARIABLE} to the project's settings, as in shop.settings")
        import_project()
        # Before Django 6, a project without this setting may not have the Tasks API at all.
        if settings.is_overridden("TASKS"):
            self._register_tasks()
        self._is_loaded = True

    def _register_tasks(self) -> None:
        # These can be imported only once the settings say which Tasks API the project uses.
        from tickwheel.django.backend import configured_backends
        from tickwheel.django.known_tasks import find_tasks
        from tickwheel.django.task_handlers import handler_of

        backends, limits = configured_backends(), Settings.from_env(os.environ)
        for backend in backends.values():
            if errors := [message.msg for message in backend.check() if message.is_serious()]:
                raise SetupError("; ".join(errors))
            self._queues |= backend.queues
        # A task of another backend is registered too, because `task.using(backend=…)` can send it here.
        for path, task in find_tasks().items() if backends else ():
            in_process = any(backend._options.runs_in_process(path) for backend in backends.values())
            self.handler(
                path,
                queue_name=task.queue_name if task.backend in backends else None,
                process=in_process and not inspect.iscoroutinefunction(task.func),
            )(handler_of(task, backends, limits))
            self._handlers[path].package = path.partition(".")[0]


app = DjangoApp(name="django")
