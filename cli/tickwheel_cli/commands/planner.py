"""`tickwheel planner`."""

import click

from tickwheel_cli import service_options


@click.command()
@service_options.host
@click.option("--port", type=click.IntRange(1, 65535), default=8080, show_default=True, help="The port of the API.")
def planner(host: str, port: int) -> None:
    """Run a planner, which serves the API and turns schedules into jobs."""
    from tickwheel.service.lifecycle import run_service
    from tickwheel.service.logs import set_up_logs
    from tickwheel.settings import Settings
    from tickwheel_planner.service import serve

    set_up_logs("planner")
    settings = Settings.from_env()
    run_service("planner", lambda lifecycle: serve(lifecycle, settings, host, port))
