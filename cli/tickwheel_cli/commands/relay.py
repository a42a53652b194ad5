"""`tickwheel relay`."""

from importlib.util import find_spec

import click

from tickwheel import SetupError


@click.command()
@click.option(
    "--database-url",
    required=True,
    envvar="TICKWHEEL_DATABASE_URL",
    show_envvar=True,
    metavar="URL",
    help="Such as postgresql://user:password@host/name or sqlite:///app.db.",
)
@click.option("--once", is_flag=True, help="Exit once no row is waiting: with status 1 if any was refused.")
def relay(database_url: str, once: bool) -> None:
    """Move the jobs that were committed to a database's outbox to the planner.

    It makes the table tickwheel_outbox if that is missing. The jobs go to the tenant of the API key.
    """
    if find_spec("sqlalchemy") is None:
        raise SetupError(
            "the relay needs the 'sql' extra: pip install '.[sql]' in a clone. "
            "A Django project can run `manage.py tickwheel_relay` instead"
        )
    from tickwheel.internal.outbox.database_url import describe, open_database
    from tickwheel.internal.outbox.running import relay_once, relay_until_stopped
    from tickwheel.internal.outbox.sql_table import SqlRows
    from tickwheel.internal.runtime.logs import set_up_logs

    set_up_logs("relay")
    engine = open_database(database_url)
    click.get_current_context().call_on_close(engine.dispose)
    if once:
        relay_once(SqlRows(engine))
    else:
        relay_until_stopped(SqlRows(engine), describe(engine))
