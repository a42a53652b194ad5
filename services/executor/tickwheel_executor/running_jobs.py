"""The attempts that this executor holds leases for: starting them, and passing on how they ended."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby

from tickwheel.errors import InvalidInput, Unavailable
from tickwheel.internal.model.delivery import Delivery
from tickwheel.internal.model.outcomes import Outcome
from tickwheel.internal.runtime.lifecycle import Lifecycle
from tickwheel.internal.runtime.loops import RETRY_SECONDS
from tickwheel.internal.store import Store
from tickwheel.internal.store.jobs.attempts import Claimed, Claimer
from tickwheel_executor.attempt import Attempt, Lease
from tickwheel_executor.finisher import Finisher
from tickwheel_executor.lease_terms import LeaseTerms
from tickwheel_executor.memory import MemoryWatch
from tickwheel_executor.runners.base import Runner
from tickwheel_executor.served_queue import ServedQueue
from tickwheel_executor.slots import Slots

log = logging.getLogger(__name__)

_MOST_UNRECORDED = 2000


class RunningJobs:
    def __init__(
        self,
        store: Store,
        executor_id: str,
        terms: LeaseTerms,
        runners: Mapping[str, Runner],
        slots: Slots,
        lifecycle: Lifecycle,
    ) -> None:
        self.terms = terms
        short_lease_ms = round(terms.keyless_seconds * 1000) if terms.keyless_seconds else None
        self.claimer = Claimer(executor_id, round(terms.seconds * 1000), dict.fromkeys(runners, True), short_lease_ms)
        self.slots = slots
        # An attempt stays here, and keeps its lease, until its outcome is recorded.
        self.attempts: set[Attempt] = set()
        self.has_quarantined = False
        self.on_quarantined_done: Callable[[], None] = lambda: None
        self.on_start: Callable[[], None] = lambda: None
        # This is given the end of the lease, before a job that holds a key is started.
        self.before_keyed_work: Callable[[float], None] = lambda _: None
        self.thread_types = {type for type, runner in runners.items() if runner.uses_thread and slots.limits_threads}
        self.has_thread_limit = bool(self.thread_types)
        self._store = store
        self._runners = runners
        self._lifecycle = lifecycle
        self._loop = asyncio.get_running_loop()
        self._ended: defaultdict[Lease, dict[Attempt, Outcome]] = defaultdict(dict)
        self.finisher = Finisher(store, lifecycle, self._recorded)
        self._memory = MemoryWatch()

    @property
    def is_behind(self) -> bool:
        """Return whether so many outcomes await Redis that no more jobs should be claimed."""
        return len(self.attempts) > self.slots.total + _MOST_UNRECORDED

    def count_threads(self, deliveries: Sequence[Delivery]) -> int:
        return sum(delivery.body["type"] in self.thread_types for delivery in deliveries)

    def reserve_for(self, deliveries: Sequence[Delivery], queue: ServedQueue) -> None:
        threads = self.count_threads(deliveries)
        self.slots.reserve(queue, threads, True)
        self.slots.reserve(queue, len(deliveries) - threads, False)

    def start_claimed(self, claimed: Claimed, queue: ServedQueue, shard: int, lease_id: str, sent: float) -> None:
        """Start jobs of any types, which came straight from Redis."""

        def kind_of(delivery: Delivery) -> tuple[bool, bool]:
            return delivery.body["type"] in self.thread_types, delivery.id in claimed.quarantined_ids

        for (uses_thread, is_quarantined), alike in groupby(claimed.deliveries, kind_of):
            self.start(list(alike), queue, shard, lease_id, sent, uses_thread, is_quarantined)

    def start(
        self,
        deliveries: Sequence[Delivery],
        queue: ServedQueue,
        shard: int,
        lease_id: str,
        claimed: float,
        uses_thread: bool,
        is_quarantined: bool = False,
    ) -> None:
        """Start jobs whose slots are reserved. `claimed` is when their claim was sent, by `time.monotonic`."""
        ends = claimed + self.terms.shortest_seconds
        lease = Lease(
            lease_id,
            shard,
            queue,
            self.terms,
            claimed,
            uses_thread,
            is_quarantined,
            self._store,
            self._loop,
            self._finished,
            self.finisher.logs.watch,
        )
        now_ms, observe, started = self._store.clock.now(), queue.lateness.observe, time.monotonic()
        attempts = [Attempt(delivery, lease, started) for delivery in deliveries]
        self.attempts.update(attempts)
        self.has_quarantined |= is_quarantined
        if started <= ends and any(delivery.holds_key for delivery in deliveries):
            self.before_keyed_work(claimed + self.terms.seconds)
        for attempt in attempts:
            delivery = attempt.delivery
            observe((now_ms - delivery.due_ms) / 1000)
            if started > ends:
                # The reply took longer than the lease, so another executor may have the job by now. It has not begun,
                # so it is not to blame.
                attempt.stop("outage")
                attempt.abandon()
                continue
            if "results_from" in delivery.body:
                self._lifecycle.spawn("results", self._start_with_results(attempt))
                continue
            try:
                self._runners[delivery.body["type"]].start(attempt)
            except Exception as error:
                attempt.fail_with(error)
        self.on_start()

    async def _start_with_results(self, attempt: Attempt) -> None:
        id, body = attempt.delivery.id, attempt.delivery.body
        try:
            while "results" not in body and not attempt.stopping:
                try:
                    body["results"] = await self._store.dependencies.results_for(id, body)
                except Unavailable:
                    await asyncio.sleep(RETRY_SECONDS)
            attempt.abandon() if attempt.stopping else self._runners[body["type"]].start(attempt)
        except InvalidInput as error:
            attempt.fail(error.message, give_up=True)
        except Exception as error:
            attempt.fail_with(error)

    def _finished(self, attempt: Attempt, outcome: Outcome) -> None:
        attempt.lease.queue.duration.observe(time.monotonic() - attempt.started)
        if outcome is not True and outcome["kind"] == "failed":
            _log_failure(attempt, outcome)
        if not self._ended:
            self._loop.call_soon(self._pass_on_ended)
        self._ended[attempt.lease][attempt] = outcome

    def _pass_on_ended(self) -> None:
        """Free the slots and queue the outcomes of all the attempts that ended in one turn of the loop."""
        ended, self._ended = self._ended, defaultdict(dict)
        for lease, outcomes in ended.items():
            self.slots.release(lease.queue, len(outcomes), lease.uses_thread)
            self.finisher.add(lease.shard, outcomes)
        self._memory.check_soon()

    def _recorded(self, attempts: Sequence[Attempt]) -> None:
        self.attempts.difference_update(attempts)
        # Another quarantined job may start only once this outcome is recorded. If that job killed the process sooner,
        # this one would be blamed too.
        if self.has_quarantined and any(attempt.lease.is_quarantined for attempt in attempts):
            self.has_quarantined = False
            self.on_quarantined_done()
        self.slots.on_free()


def _log_failure(attempt: Attempt, outcome: dict[str, object]) -> None:
    about, details = attempt.about, outcome["details"]
    assert isinstance(details, dict)
    if isinstance(retry_ms := outcome.get("retry_ms"), int):
        log.warning("failed, and will be retried in %.1f s: %s", retry_ms / 1000, details["error"], extra=about)
    else:
        log.error("dead-lettered: %s", outcome["reason"], extra=about | {"traceback": details.get("traceback")})
