"""What every route can reach."""

import asyncio

from tickwheel.internal.kafka.lag import LagWatch
from tickwheel.internal.kafka.presence import KafkaPresence
from tickwheel.internal.runtime.health import Health
from tickwheel.internal.store import Store
from tickwheel_planner.admission import Admission
from tickwheel_planner.api.auth import Authenticator
from tickwheel_planner.api.in_flight import InFlight
from tickwheel_planner.attention import AttentionList
from tickwheel_planner.live.endings import Endings
from tickwheel_planner.live.hub import Hub
from tickwheel_planner.long_poll import LongPoll
from tickwheel_planner.moved_dead_letters import DeadLetterActions
from tickwheel_planner.remote_jobs import RemoteJobs
from tickwheel_planner.remote_workers import RemoteWorkers


class Context:
    def __init__(self, store: Store, health: Health, stopping: asyncio.Event) -> None:
        self.store = store
        self.health = health
        # This is False until the store has checked Redis and the format of its data.
        self.is_open = False
        self.admission = Admission(store)
        self.attention = AttentionList(store, KafkaPresence(store.settings).trouble)
        self.auth = Authenticator(store)
        self.dead_letters = DeadLetterActions(store)
        self.in_flight = InFlight(store.settings)
        self.lag = LagWatch(store.settings)
        self.long_poll = LongPoll(store, stopping)
        self.workers = RemoteWorkers(store, self.admission)
        self.remote_jobs = RemoteJobs(store, self.long_poll, self.workers)
        self.stopping = stopping
        self.hub = Hub(store)
        self.endings = Endings(store, stopping)
