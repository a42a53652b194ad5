"""`manage.py tickwheel_relay`: `tickwheel relay`, on a database of the project's settings."""

import logging
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.db import DEFAULT_DB_ALIAS, connections

from tickwheel.django.outbox_rows import DjangoRows
from tickwheel.errors import TickwheelError
from tickwheel.internal.outbox.running import relay_once, relay_until_stopped
from tickwheel.internal.runtime.logs import set_up_logs


class Command(BaseCommand):
    help = "Move the outbox's committed jobs to Tickwheel's planner."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--database", default=DEFAULT_DB_ALIAS, choices=tuple(connections), help="Its alias.")
        parser.add_argument("--once", action="store_true", help="Exit once no row is waiting.")

    def handle(self, *args: Any, **options: Any) -> None:
        rows = DjangoRows(options["database"])
        try:
            if options["once"]:
                relay_once(rows)
            else:
                # A project that has set up its own logging keeps it.
                if not logging.getLogger("tickwheel.relay").hasHandlers():
                    set_up_logs("relay")
                relay_until_stopped(rows, f"the database {options['database']!r}")
        except TickwheelError as error:
            raise CommandError(error) from None
