"""What one executor runs, and how much of it at once."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from tickwheel.app import App
from tickwheel.errors import SetupError, TickwheelError
from tickwheel.internal.config_file import Config
from tickwheel.internal.model.fields import DEFAULT_QUEUE, DEFAULT_TENANT
from tickwheel.internal.timing.schedule_spec import ScheduleSpec
from tickwheel_executor.import_log import log_imports

ALL_TENANTS = "*"


@dataclass(frozen=True)
class Options:
    app: App
    # This is the MODULE:ATTR by which a handler process imports the same app.
    app_path: str | None = None
    config: Config | None = None
    queues: tuple[str, ...] = ()
    tenants: tuple[str, ...] = (DEFAULT_TENANT,)
    concurrency: int = 100
    # At most this many of the jobs may be `def` handlers. None means all of them.
    threads: int | None = None
    # None gives each job the lease that suits it.
    lease_seconds: float | None = None
    drain_seconds: float = 25

    @property
    def schedules(self) -> list[ScheduleSpec]:
        return [*self.app._schedules.values(), *(self.config.schedules if self.config else ())]

    @property
    def named_tenants(self) -> list[str]:
        """The tenants in which it declares its schedules."""
        return sorted({DEFAULT_TENANT if tenant == ALL_TENANTS else tenant for tenant in self.tenants})

    @property
    def served_queues(self) -> list[str]:
        if self.queues:
            return sorted(set(self.queues))
        named = [handler.queue_name for handler in self.app._handlers.values()]
        named += [handler.queue_name for handler in self.config.handlers.values()] if self.config else []
        named += [schedule.queue_name for schedule in self.schedules]
        return sorted({DEFAULT_QUEUE, *self.app._queues, *filter(None, named)})


def import_app(path: str) -> App:
    """Import MODULE:ATTR from the working directory. ATTR is `app` if left out."""
    module_name, _, attribute = path.partition(":")
    module_name, attribute = module_name.removeprefix("./").removesuffix(".py").replace("/", "."), attribute or "app"
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    log_imports()
    with _naming_the_failure(path, module_name):
        module = import_module(module_name)
    app: object = module
    for name in attribute.split("."):
        app = getattr(app, name, None)
    if not isinstance(app, App):
        found = [name for name, value in vars(module).items() if isinstance(value, App)]
        hint = f"; did you mean {module_name}:{found[0]}?" if found else ""
        raise SetupError(f"--app {path}: {module_name} has no App named {attribute!r}{hint}")
    with _naming_the_failure(path, module_name):
        app._load()
    return app


@contextmanager
def _naming_the_failure(path: str, module_name: str) -> Iterator[None]:
    try:
        yield
    except TickwheelError as error:
        raise SetupError(f"--app {path}: {error}") from None
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}."):
            raise SetupError(f"--app {path}: there is no module {module_name!r} in {Path.cwd()} or installed") from None
        raise SetupError(f"--app {path}: importing it failed:\n{_apps_traceback(error)}") from None


def _apps_traceback(error: Exception) -> str:
    """Leave out the frames that only lead to the app's module."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith((__name__, "contextlib", "importlib")):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip()
