"""Running deliveries, so that webhooks go out whether or not any executor is running."""

import asyncio
import logging
import math
import resource
import time
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress

import orjson

from tickwheel.errors import NotFound, TickwheelError
from tickwheel.internal.model import outcomes
from tickwheel.internal.model.delivery import Delivery
from tickwheel.internal.model.outcomes import Outcome
from tickwheel.internal.model.queue_ids import split_queue_id
from tickwheel.internal.model.webhooks import DELIVERY_TYPE
from tickwheel.internal.runtime.loops import Alarm, on_beat, persist
from tickwheel.internal.store import Store
from tickwheel.internal.store.ids import new_lease_id
from tickwheel.internal.store.jobs.attempts import Claimer
from tickwheel.internal.store.webhooks.deliveries import TIMEOUT_SECONDS, is_delivery_queue
from tickwheel.internal.tasks import cancel_all
from tickwheel.internal.webhooks.sending import Answer, post

log = logging.getLogger(__name__)

# A hint starts a pass sooner.
_PASS_SECONDS = 3.0
# This outlasts any request, so no lease is renewed.
_LEASE_MS = 30_000
# A tenant's outgoing webhooks cannot fill this between them, and no tenant can take another's share.
_MOST_FOR_A_TENANT = 500
_CLOSING_SECONDS = 1
_OPEN_FILES = 65_536


class WebhookSender:
    def __init__(self, store: Store, id: str, owned: Callable[[], Collection[int]]) -> None:
        self.alarm = Alarm()
        self._store = store
        self._owned = owned
        self._claimer = Claimer(id, _LEASE_MS, {DELIVERY_TYPE: True})
        self._queue_ids: set[str] = set()
        self._revision, self._listed_at = -1, -math.inf
        self._sending: set[asyncio.Task[None]] = set()
        self._busy: Counter[str] = Counter()

    def on_hint(self, raw_queue_id: bytes) -> None:
        if is_delivery_queue(queue_id := raw_queue_id.decode(errors="replace")):
            self._queue_ids.add(queue_id)
            self.alarm.ring()

    async def run_once(self) -> float:
        if time.monotonic() > self._listed_at + _PASS_SECONDS / 2:
            await self._list_queues()
        if not self._queue_ids:
            return on_beat(_PASS_SECONDS)
        pause, store = on_beat(_PASS_SECONDS), self._store
        for queue_id, heads in (await store.attempts.read_heads(sorted(self._queue_ids), with_parked=True)).items():
            for shard in heads.keys() & self._owned():
                if (wait_ms := min(head.due_ms for head in heads[shard]) - store.clock.now()) <= 0:
                    wait_ms = await self._claim(shard, queue_id)
                pause = min(pause, wait_ms / 1000)
        return pause

    async def close(self) -> None:
        """Give requests a moment to end. The rest are handed back, at no cost in retries."""
        if self._sending:
            await asyncio.wait(self._sending, timeout=_CLOSING_SECONDS)
        if unfinished := [task for task in self._sending if task.cancel()]:
            await asyncio.wait(unfinished, timeout=_CLOSING_SECONDS)
        await cancel_all(self._sending)

    async def _list_queues(self) -> None:
        revision, ids = await self._store.queues.ids(self._revision)
        if revision != self._revision:
            self._revision, self._queue_ids = revision, set(filter(is_delivery_queue, ids))
        self._listed_at = time.monotonic()

    async def _claim(self, shard: int, queue_id: str) -> float:
        """Start the deliveries that are due, and return the milliseconds until it is worth looking again."""
        if (room := _MOST_FOR_A_TENANT - self._busy[queue_id]) <= 0:
            return math.inf
        lease_id, now = new_lease_id(), int(self._store.clock.now())
        claimed = await self._store.attempts.claim_direct(
            shard, queue_id, self._claimer, lease_id, limit=room, due_by=now, may_take_quarantined=True
        )
        for delivery in claimed.deliveries:
            self._busy[queue_id] += 1
            self._sending.add(task := asyncio.create_task(self._deliver(shard, queue_id, lease_id, delivery)))
            task.add_done_callback(self._sending.discard)
        return claimed.wait_ms or (0 if claimed.deliveries and claimed.heads else math.inf)

    async def _deliver(self, shard: int, queue_id: str, lease_id: str, delivery: Delivery) -> None:
        try:
            try:
                outcome = await self._attempt(split_queue_id(queue_id)[0], delivery)
            except asyncio.CancelledError:
                outcome = outcomes.interrupted("released", "its dispatcher shut down")
            finish = self._store.attempts.finish
            await persist("recording a delivery", lambda: finish(shard, [delivery.id], [lease_id], [outcome]))
        except Exception:
            log.exception("the delivery %s failed, and is left until its lease runs out", delivery.id)
        finally:
            if self._busy[queue_id] >= _MOST_FOR_A_TENANT:
                self.alarm.ring()
            self._busy[queue_id] -= 1

    async def _attempt(self, tenant: str, delivery: Delivery) -> Outcome:
        webhooks = self._store.webhooks
        if (target := delivery.body.get("deliver_to")) is None:
            return _outcome(delivery, Answer("only Tickwheel itself can make a delivery", is_final=True))
        if is_outgoing := (id := target.get("webhook_id")) is not None:
            try:
                target = await persist("reading a webhook", lambda: webhooks.get(tenant, id))
            except NotFound:
                return outcomes.completed(orjson.dumps({"dropped": "its webhook was deleted"}))
            if not target["enabled"]:
                return _outcome(delivery, Answer("its webhook is disabled", is_final=True))
        answer = await post(self._store.settings, target, delivery.body["payload"], delivery.attempt, TIMEOUT_SECONDS)
        outcome = _outcome(delivery, answer)
        if is_outgoing and (outcome is True or "retry_ms" not in outcome):
            # Only a count is at stake here, which must not keep the outcome from being recorded.
            with suppress(TickwheelError):
                await webhooks.note_outcome(target, answer.error is None)
        return outcome


def allow_many_sockets() -> None:
    """Requests that hang could otherwise use up the usual limit of 1,024, and leave none for Redis or Kafka."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _outcome(delivery: Delivery, answer: Answer) -> Outcome:
    if answer.error is None:
        return outcomes.completed(orjson.dumps({"status_code": answer.status_code, "body": answer.body}))
    outcome = outcomes.failed(
        delivery.body,
        delivery.retry_count,
        answer.error,
        output=answer.body,
        retry_after=answer.retry_after,
        give_up=answer.is_final,
    )
    if answer.status_code and outcome is not True:
        outcome["details"]["status_code"] = answer.status_code
    return outcome
