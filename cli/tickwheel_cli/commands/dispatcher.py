"""`tickwheel dispatcher`."""

import click

from tickwheel_cli import service_options


@click.command()
@service_options.host
@service_options.health_port
def dispatcher(host: str, port: int | None) -> None:
    """Run a dispatcher, which sends due jobs to Kafka."""
    from tickwheel.service.lifecycle import run_service
    from tickwheel.service.logs import set_up_logs
    from tickwheel.settings import Settings
    from tickwheel_dispatcher.service import serve

    set_up_logs("dispatcher")
    settings = Settings.from_env()
    run_service("dispatcher", lambda lifecycle: serve(lifecycle, settings, host, port))
