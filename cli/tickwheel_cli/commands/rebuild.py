"""`tickwheel rebuild`."""

import sys
import time
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

import click

from tickwheel import TickwheelError
from tickwheel_cli.commands.backup import describe_counts
from tickwheel_cli.output import counted, say, warn

if TYPE_CHECKING:
    from tickwheel.internal.model.settings import Settings

_BAR_STEPS = 1000


@click.command()
@click.option(
    "--discard-journal",
    is_flag=True,
    help="Rebuild nothing: delete the journal, and go on with what Redis has. This is also how to turn it off.",
)
def rebuild(discard_journal: bool) -> None:
    """Put back, from the journal in Kafka, whatever Redis has lost.

    It needs the services' settings, and they may be running. Shards that have lost nothing are left alone.
    """
    # The imports are here so that `tickwheel --help` does not load the Redis and Kafka clients.
    import uvloop

    from tickwheel.internal.runtime.environment import load_settings

    uvloop.run((_discard if discard_journal else run_rebuild)(load_settings()))


async def run_rebuild(settings: "Settings") -> None:
    from tickwheel.internal.kafka.journal_topic import JournalTopic
    from tickwheel.internal.model.fields import format_utc
    from tickwheel.internal.runtime.journal.rebuild import Rebuild
    from tickwheel.internal.store import Store

    store, began = Store(settings), time.monotonic()
    bar = click.progressbar(length=_BAR_STEPS, label="Rebuilding", file=sys.stderr)
    with closing(JournalTopic(settings)) as topic, ExitStack() as showing:

        def show(share: float) -> None:
            if not bar.entered:
                showing.enter_context(bar)
            bar.update(int(share * _BAR_STEPS) - bar.pos)

        try:
            rebuilt = await Rebuild(store, topic, show).run()
        except TickwheelError as error:
            if store.shards.journal.rebuilding:
                error.add_note("The rebuild did not finish. Mend the cause and run it again.")
            raise
        finally:
            await store.close()
    warn(rebuilt.warnings)
    if not rebuilt.shards:
        return say("Nothing to rebuild: Redis has all that the journal has.")
    say(
        f"Rebuilt {len(rebuilt.shards)} of {counted(settings.shards, 'shard')} in {time.monotonic() - began:.1f} s, "
        f"with {describe_counts(rebuilt.counts)}. The journal was last written at {format_utc(rebuilt.last_ms)}."
    )
    if in_doubt := rebuilt.counts["in_doubt"]:
        say(
            f"{counted(in_doubt, 'job')} with max_lost_leases 0 may have started, and so went to the dead letters; "
            "see `tickwheel dlq list`."
        )


async def _discard(settings: "Settings") -> None:
    from tickwheel.internal.kafka.journal_topic import JournalTopic
    from tickwheel.internal.runtime.journal.discard import discard_journal
    from tickwheel.internal.store import Store

    store = Store(settings)
    try:
        await discard_journal(store, JournalTopic(settings))
    finally:
        await store.close()
    say("The journal is deleted. Any service that has TICKWHEEL_JOURNAL=1 will start a new one from what Redis has.")
