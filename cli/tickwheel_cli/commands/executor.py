"""`tickwheel executor`."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from tickwheel_cli import service_options


@click.command()
@click.option("--app", "app_path", metavar="MODULE:ATTR", help="The App to run, imported from the working directory.")
@click.option(
    "--config", "config_path", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="A config file."
)
@click.option("--queue", "queues", multiple=True, help="Serve only these queues.")
@click.option("--tenant", "tenants", multiple=True, default=["default"], show_default=True, help="'*' is every tenant.")
@click.option(
    "--concurrency",
    type=click.IntRange(1, 100_000),
    default=100,
    show_default=True,
    help="Jobs at once, in each process.",
)
@click.option("--threads", type=click.IntRange(1), help="How many of those may be `def` handlers.  [default: all]")
@service_options.processes("Run this many executors, to use that many cores.")
@click.option(
    "--lease-seconds",
    type=click.FloatRange(1, 3600),
    help="How long after this executor falls silent its jobs run again.  [default: 75 with a key, else 8]",
)
@click.option(
    "--drain-seconds",
    type=click.FloatRange(0),
    default=25,
    show_default=True,
    help="How long running jobs get to finish after SIGTERM.",
)
@service_options.host
@service_options.health_port
def executor(
    app_path: str | None, config_path: Path | None, host: str, port: int | None, processes: int, **tuning: Any
) -> None:
    """Run an executor, which runs jobs."""
    if app_path is None and config_path is None:
        raise click.UsageError("give the handlers to run: --app MODULE:ATTR, --config FILE, or both")

    from tickwheel_cli.processes.launch import Serve, launch

    def load() -> Serve:
        from tickwheel.app import App
        from tickwheel.internal.config_file import load_config
        from tickwheel.internal.handlers.forks import reset_signals_in_forks
        from tickwheel.internal.model.job_spec import validate_job
        from tickwheel_executor.options import Options, import_app
        from tickwheel_executor.runners.descendants import mark_descendants
        from tickwheel_executor.service import serve

        for queue in tuning["queues"]:
            validate_job({"queue_name": queue})
        # These come before the import, because an app may start processes as it is imported.
        mark_descendants()
        reset_signals_in_forks()
        app = import_app(app_path) if app_path else App()
        return partial(serve, Options(app, app_path, load_config(config_path) if config_path else None, **tuning))

    launch("executor", load, host, port, processes, tuning["drain_seconds"])
