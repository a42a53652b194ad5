"""Taking due jobs out of one shard's wheels, and sending them to Kafka."""

import asyncio
import time
from collections import defaultdict
from contextlib import nullcontext
from zlib import crc32

from tickwheel.errors import TickwheelError, Unavailable
from tickwheel.internal.kafka.producer import ConfirmingProducer, Record
from tickwheel.internal.kafka.topics import JOBS_RETENTION_MS, Refused
from tickwheel.internal.model.delivery import record_template
from tickwheel.internal.model.job_body import without_secret
from tickwheel.internal.model.topic_names import jobs_topic
from tickwheel.internal.runtime.lifecycle import Lifecycle
from tickwheel.internal.runtime.loops import Alarm, Complaints
from tickwheel.internal.runtime.ownership import Ownership
from tickwheel.internal.store import Store
from tickwheel.internal.store.jobs.state import PENDING, STATE_HEAD, WEBHOOK_MARK, key_in, split_names
from tickwheel.internal.store.jobs.wheel import START, Dispatched
from tickwheel_dispatcher import metrics

# The forwarder is woken sooner by a hint, or when a renewal of the shard's ownership finds work.
_POLL_SECONDS = 60.0
_CONFIRM_SECONDS = 0.25
_RESEND_SECONDS = 0.5
_MOST_UNCONFIRMED_BYTES = 4 * 1024 * 1024
_refusals = Complaints("leaving jobs to rescue")


class Forwarder:
    """While Kafka is away, due jobs still become pending, and executors rescue them from Redis."""

    def __init__(
        self,
        shard: int,
        store: Store,
        ownership: Ownership,
        producer: ConfirmingProducer,
        lifecycle: Lifecycle,
        complaints: Complaints,
        catching_up: asyncio.Lock,
    ) -> None:
        self.alarm = Alarm()
        self._shard = shard
        self._store = store
        self._ownership = ownership
        self._producer = producer
        self._lifecycle = lifecycle
        self._complaints = complaints
        self._catching_up = catching_up
        self._sent_up_to = START
        self._restarts = 0
        # Sends are numbered, and the second is the latest of which Kafka has confirmed any queue's records.
        self._sends = self._latest_confirmed = 0
        self._confirmed: list[bytes] = []
        self._unconfirmed_bytes = 0
        self._send_from = 0.0
        self._is_behind = False
        self._large_turn = asyncio.Lock()

    def start_over(self) -> None:
        """Send every batch that is unconfirmed in Redis, whoever sent it before."""
        self._sent_up_to = START
        self._restarts += 1
        self.alarm.ring()

    async def run_once(self) -> float:
        if self._shard not in self._ownership.shards:
            return _POLL_SECONDS
        can_send = self._unconfirmed_bytes < _MOST_UNCONFIRMED_BYTES and time.monotonic() >= self._send_from
        confirmed, restarts = self._confirmed[:1000], self._restarts
        after, was_behind, self._is_behind = self._sent_up_to if can_send else None, self._is_behind, False
        # Shards that are behind take turns. Redis answers nobody until it has run every call that is waiting, so claims
        # would otherwise wait for them all.
        async with self._catching_up if was_behind else nullcontext():
            due = await self._store.wheel.dispatch(self._shard, self._ownership.id, after=after, confirmed=confirmed)
        if due is None:
            return _RESEND_SECONDS
        self._is_behind = due.is_behind
        del self._confirmed[: len(confirmed)]
        if due.batch_ids:
            if restarts == self._restarts:
                self._sent_up_to = due.batch_ids[-1]
            size = sum(map(len, filter(None, due.bodies))) + 150 * (len(due.ids) + len(due.left_ids))
            self._unconfirmed_bytes += size
            self._lifecycle.spawn("send", self._send(due, size, restarts))
        pause = _CONFIRM_SECONDS if self._unconfirmed_bytes or self._confirmed or not can_send else _POLL_SECONDS
        return pause if due.next_ms is None else min(pause, self._store.clock.seconds_until(due.next_ms))

    async def _send(self, due: Dispatched, size: int, restarts: int) -> None:
        try:
            await self._send_to_queues(records_by_queue(due))
            is_whole = not due.left_ids or await self._send_left(due, restarts)
        except Unavailable as error:
            self._complaints.note(error)
            metrics.DISPATCH_FAILURES.inc()
            # If sending has since started over, it covers this batch. Doing so again would only pile copies on Kafka.
            if restarts == self._restarts:
                self._send_from = time.monotonic() + _RESEND_SECONDS
                self.start_over()
        else:
            self._complaints.clear()
            self._confirmed += due.batch_ids if is_whole else ()
        if self._unconfirmed_bytes >= _MOST_UNCONFIRMED_BYTES:
            self.alarm.ring()
        self._unconfirmed_bytes -= size

    async def _send_to_queues(self, records: dict[bytes, list[Record]]) -> None:
        """Raise `Unavailable` if Kafka is away, but not if it fails some topics and serves others."""
        number = self._sends = self._sends + 1
        sends = [self._send_to_queue(queue_id.decode(), of_queue, number) for queue_id, of_queue in records.items()]
        for failure in filter(None, [await sends[0]] if len(sends) == 1 else await asyncio.gather(*sends)):
            if not isinstance(failure, Refused) and self._latest_confirmed < number:
                raise failure
            # Sending again would repeat the other queues' records. The jobs are pending, so executors will rescue them.
            _refusals.note(failure)
            metrics.DISPATCH_FAILURES.inc()

    async def _send_to_queue(self, queue_id: str, records: list[Record], number: int) -> Unavailable | None:
        topic = jobs_topic(self._store.settings.namespace, queue_id)
        try:
            await self._producer.send(topic, JOBS_RETENTION_MS, records, hash_key=self._hash_key)
        except Unavailable as error:
            return error
        self._latest_confirmed = max(self._latest_confirmed, number)
        metrics.DISPATCHED.inc(len(records))
        return None

    async def _send_left(self, due: Dispatched, restarts: int) -> bool:
        """Send the large part of a dispatch, a call at a time, while later batches pass. Returns whether all went."""
        async with self._large_turn:
            while due.left_ids and restarts == self._restarts:
                try:
                    due = await self._store.wheel.read_left(self._shard, due)
                except TickwheelError as error:
                    raise Unavailable(str(error)) from None
                await self._send_to_queues(records_by_queue(due))
        return not due.left_ids

    def _hash_key(self, key: bytes) -> int:
        """Keeps a shard's keys on as few partitions as use them all evenly, so that its batches stay whole."""
        return self._shard + self._store.shards.count * crc32(key)


def records_by_queue(due: Dispatched) -> dict[bytes, list[Record]]:
    records: defaultdict[bytes, list[Record]] = defaultdict(list)
    stem = None
    for id, state, body in zip(due.ids, due.states, due.bodies, strict=True):
        if not state or not state.startswith(PENDING):
            continue
        # Jobs that fall due together mostly have the same state, up to their keys.
        if stem is None or not state.startswith(stem):
            _, _, dispatch, attempts, retries, _, due_ms, first_due_ms, _, _ = STATE_HEAD.unpack_from(state)
            _, _, queue_id, _, rules = split_names(state)
            stem, of_queue = state[: len(state) - len(rules)], records[queue_id]
            template = record_template(dispatch, attempts + 1, retries, due_ms, first_due_ms)
        if state == stem:
            of_queue.append((None, template % (id, body)))
        else:
            rules = state[len(stem) :]
            sent = without_secret(body) if WEBHOOK_MARK in rules else body
            of_queue.append((key_in(rules) or None, template % (id, sent)))
    return records
