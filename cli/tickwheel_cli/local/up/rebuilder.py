"""A process of `tickwheel up`, when the journal is on: it rebuilds Redis whenever the services find data missing."""

import asyncio
import os
from contextlib import suppress

import uvloop

from tickwheel.errors import TickwheelError, Unavailable
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.store import Store
from tickwheel_cli.commands.rebuild import run_rebuild
from tickwheel_cli.local.up.console import say

_PASS_SECONDS = 1.0
_RETRY_SECONDS = 10.0


async def keep_rebuilt(settings: Settings) -> None:
    store = Store(settings)
    while True:
        await asyncio.sleep(_PASS_SECONDS)
        with suppress(Unavailable):  # the services report an outage
            if any(status.state == "behind" for status in (await store.journal.statuses()).values()):
                await _rebuild(settings)


async def _rebuild(settings: Settings) -> None:
    say("Redis has lost data, so it is being rebuilt from the journal")
    try:
        await run_rebuild(settings)
    except TickwheelError as error:
        say(f"the rebuild failed, and will be tried again: {error}")
        await asyncio.sleep(_RETRY_SECONDS)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        uvloop.run(keep_rebuilt(Settings.from_env(os.environ)))
