"""`tickwheel up`."""

from pathlib import Path

import click

from tickwheel_cli import service_options


@click.command()
@click.option("--demo", is_flag=True, help="Run a sample app, with schedules and a stream of jobs.")
@click.option("--app", metavar="MODULE:ATTR", help="The App whose handlers run, imported from the working directory.")
@click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A YAML file of handlers and schedules.",
)
@click.option("--reload", is_flag=True, help="Restart the executor when the app's files or the config file change.")
@click.option("--queue", "queues", metavar="Q", multiple=True, help="Serve only this queue. May be repeated.")
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    default=".tickwheel",
    show_default=True,
    help="Where Redis's and Kafka's data and the API key are kept.",
)
@click.option("--port", type=click.IntRange(1, 65535), default=8080, show_default=True, help="The HTTP API's port.")
@service_options.grpc_port
def up(
    demo: bool,
    app: str | None,
    config: Path | None,
    reload: bool,
    queues: tuple[str, ...],
    data_dir: Path,
    port: int,
    grpc_port: int | None,
) -> None:
    """Run all of Tickwheel on this machine, Redis and Kafka included."""
    if demo and app:
        raise click.UsageError("--demo runs an app of its own, so it cannot be combined with --app")
    if reload and not (app or config):
        raise click.UsageError("--reload watches your own files, so it needs --app or --config")
    if queues and not (demo or app or config):
        raise click.UsageError("--queue is for the executor, which needs --app, --config or --demo")
    service_options.check_grpc_port(grpc_port, port)

    # The import is here so that `tickwheel --help` does not load the Redis and Kafka clients.
    from tickwheel_cli.local.up.options import UpOptions
    from tickwheel_cli.local.up.stack import Stack

    Stack(
        UpOptions(
            demo=demo,
            app=app,
            config=config,
            queues=queues,
            data_dir=data_dir,
            port=port,
            reload=reload,
            grpc_port=grpc_port,
        )
    ).run()
