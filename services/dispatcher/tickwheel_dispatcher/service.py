"""The dispatcher's duties, put together."""

import asyncio
import logging
import socket
from contextlib import closing
from functools import partial

from tickwheel.internal.kafka.journal_topic import JournalTopic
from tickwheel.internal.kafka.lag import LagWatch
from tickwheel.internal.kafka.producer import ConfirmingProducer
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.runtime.cluster_gauges import export_cluster_gauges
from tickwheel.internal.runtime.health_server import serve_health
from tickwheel.internal.runtime.lifecycle import Lifecycle
from tickwheel.internal.runtime.loops import Complaints, repeat
from tickwheel.internal.runtime.ownership import Ownership
from tickwheel.internal.store import Store
from tickwheel_dispatcher.checkpoints import Checkpoints
from tickwheel_dispatcher.dead_letter_mover import DeadLetterMover
from tickwheel_dispatcher.forwarder import Forwarder
from tickwheel_dispatcher.indexer import Indexer
from tickwheel_dispatcher.janitor import Janitor
from tickwheel_dispatcher.journal_writer import JournalWriter
from tickwheel_dispatcher.messenger import Messenger
from tickwheel_dispatcher.notifier import Notifier
from tickwheel_dispatcher.outcome_metrics import read_sla_gauge
from tickwheel_dispatcher.queue_keeper import QueueKeeper
from tickwheel_dispatcher.reclaimer import Reclaimer
from tickwheel_dispatcher.relay import Relay

log = logging.getLogger(__name__)


async def serve(lifecycle: Lifecycle, settings: Settings, listener: socket.socket | None) -> None:
    health = lifecycle.health
    with (
        serve_health(health.answer, listener),
        # Without its millisecond of lingering, a burst would take four times as many requests.
        closing(ConfirmingProducer(settings)) as job_producer,
        # Events have a producer of their own, so that no job queues behind events.
        closing(ConfirmingProducer(settings, linger_ms=20, compression="lz4")) as event_producer,
        closing(JournalTopic(settings)) as journal_topic,
    ):
        async with lifecycle.opened(Store(settings)) as store:

            def wake(shard: int) -> None:
                forwarders[shard].alarm.ring()

            ownership = Ownership(store, "dispatcher", lambda shard: forwarders[shard].start_over(), on_work=wake)
            complaints, catching_up = Complaints("sending jobs"), asyncio.Lock()
            forwarders: list[Forwarder] = [
                Forwarder(shard, store, ownership, job_producer, lifecycle, complaints, catching_up)
                for shard in store.shards.all
            ]
            for shard, forwarder in enumerate(forwarders):
                lifecycle.spawn("forward", repeat(f"shard {shard}", forwarder.run_once, health, forwarder.alarm))
            lifecycle.spawn("hints", store.shards.listen("due", wake))
            messenger = Messenger(store, lambda: ownership.shards, lifecycle)
            lifecycle.spawn("message hints", store.shards.listen("messages", messenger.wake))
            for duty, run_once in {
                "messages": messenger.run_once,
                "ownership": ownership.run_once,
                "reclaiming": Reclaimer(store, ownership).run_once,
                "retention": Janitor(store, ownership).run_once,
                "audit relay": Relay(store, ownership, event_producer).run_once,
                "topics": QueueKeeper(store, job_producer, health).run_once,
            }.items():
                lifecycle.spawn(duty, repeat(duty, run_once, health))
            # Checkpoints are not a condition of readiness, because jobs run without them.
            checkpoints = Checkpoints(store, lambda: ownership.shards, event_producer)
            lifecycle.spawn("checkpoints", repeat("checkpoints", checkpoints.run_once))
            # Moving is not a condition of readiness, because dead letters are safe where they are.
            mover = DeadLetterMover(store, lambda: ownership.shards, event_producer)
            lifecycle.spawn("dead letters", repeat("moving dead letters", mover.run_once))
            lifecycle.spawn("indexing", repeat("indexing", Indexer(store, lambda: ownership.shards).run_once))
            _write_journal(lifecycle, store, JournalWriter(store, journal_topic, lambda: ownership.journalled))
            notifier = Notifier(store, ownership.id, lambda: ownership.shards, lifecycle)
            notifier.start()
            log.info("dispatcher %s started", ownership.id)

            with export_cluster_gauges(store, lag := LagWatch(settings), read_sla_gauge):
                await lifecycle.stopping.wait()
            await lifecycle.cancel_tasks()
            await ownership.leave()
            await notifier.close()
            await lag.close()


def _write_journal(lifecycle: Lifecycle, store: Store, writer: JournalWriter) -> None:
    """The journal is not a condition of readiness, because accepted jobs go on without it."""
    lifecycle.spawn("journal", repeat("journal", writer.run_once))
    lifecycle.spawn("journal hints", store.shards.listen("journal", writer.wake))
    lifecycle.spawn("journal check", repeat("checking the journal", writer.check_topic))
    for shard, alarm in enumerate(writer.alarms):
        lifecycle.spawn("journal", repeat(f"journal {shard}", partial(writer.write_shard, shard), alarm=alarm))
