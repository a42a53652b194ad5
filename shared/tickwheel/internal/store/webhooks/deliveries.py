"""Making deliveries. Each is a job, whose payload is the message and whose body says where that goes.

An entry leaves the feed only once its deliveries are stored. Their idempotency keys follow from the entry, so a
dispatcher that dies in between makes none twice.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import orjson

from tickwheel.errors import InvalidInput, TickwheelError
from tickwheel.internal.model.backoff import Backoff
from tickwheel.internal.model.fields import format_utc
from tickwheel.internal.model.job_spec import JobSpec
from tickwheel.internal.model.queue_ids import split_queue_id
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.model.webhooks import DELIVERY_QUEUE, DELIVERY_TYPE, read_url
from tickwheel.internal.store.cluster.queues import Queues
from tickwheel.internal.store.cluster.tables import Row, Table
from tickwheel.internal.store.feeds.changes import Change, data_of, ending_event, unpack_changes, webhook_events
from tickwheel.internal.store.feeds.feeds import Entry, Feeds
from tickwheel.internal.store.ids import digest
from tickwheel.internal.store.jobs.new_job import NewJob, new_job
from tickwheel.internal.store.jobs.submission import Submission
from tickwheel.internal.store.redis.shards import Shards
from tickwheel.internal.store.webhooks.webhooks import Webhooks

TIMEOUT_SECONDS = 10
_STORED_AT_ONCE = 200
_GATHER_SECONDS = 0.05
_FEW_BYTES = 100_000
_DELIVERY: JobSpec = {
    "type": DELIVERY_TYPE,
    "queue_name": DELIVERY_QUEUE,
    "max_retries": 10,
    "backoff": Backoff(delay_seconds=5),
    "timeout_seconds": TIMEOUT_SECONDS,
    # An endpoint is a key, so a slow one holds only this many requests, and the rest of its deliveries wait in Redis.
    "key_limit": 8,
    # A job with a priority is claimed straight from Redis, and needs no Kafka.
    "priority": 1,
}


def key_of_webhook(id: str) -> str:
    return f"webhook:{id}"


class Deliveries:
    def __init__(
        self, shards: Shards, feeds: Feeds, webhooks: Webhooks, queues: Queues, submission: Submission
    ) -> None:
        self._shards = shards
        self._feeds = feeds
        self._webhooks = webhooks
        self._queues = queues
        self._submission = submission
        self._tenants = Table(shards, "tenants")

    async def make_owed(self, shard: int, most_rounds: int | None = None) -> None:
        """Make the deliveries for all that a shard's feed holds."""
        rounds = 0
        async for entries in self._feeds.drain(shard, "webhooks"):
            if (rounds := rounds + 1) > (most_rounds or rounds):
                return
            tenants, webhooks = await self._tenants.read(list({each.tenant for each in entries})), defaultdict(list)
            for row in await self._webhooks.all():
                webhooks[row["tenant"]].append(row)
            jobs = (
                job
                for entry in entries
                if (tenant := tenants.get(entry.tenant)) and not tenant.get("is_closed")
                for job in self._of_entry(shard, entry, webhooks[entry.tenant], tenant.get("generation", 0))
            )
            while some := list(islice(jobs, _STORED_AT_ONCE)):
                await self._store(some)
            # A busy feed is left to fill, since a round costs much the same however little it carries.
            await asyncio.sleep(_GATHER_SECONDS if sum(len(each.batch) for each in entries) < _FEW_BYTES else 0)

    async def send_again(self, webhook: Row, message: dict[str, Any]) -> str:
        """Make a further delivery of a message, and return its id."""
        target = {"webhook_id": webhook["id"]}
        [id] = await self._store([self._job(webhook["tenant"], key_of_webhook(webhook["id"]), target, message, None)])
        return id

    def _of_entry(self, shard: int, entry: Entry, webhooks: Sequence[Row], since_ms: int) -> Iterator[NewJob]:
        for place, change in enumerate(unpack_changes(entry.batch)):
            # An earlier change is that of a deleted tenant of the same name.
            if change["at"] < since_ms:
                continue
            for event, key, target in _targets(change, webhooks):
                data = data_of(change) | ({"result": orjson.loads(change["result"])} if "result" in change else {})
                for job_id in change.get("ids", [""]):
                    message = {
                        "id": "evt_" + digest(str(shard), entry.id, str(place), event, job_id),
                        "event": event,
                        "created_at": format_utc(change["at"]),
                        "data": {"job_id": job_id, **data} if job_id else data,
                    }
                    yield self._job(entry.tenant, key, target, message, str(message["id"]))

    def _job(
        self, tenant: str, key: str, target: Mapping[str, Any], message: dict[str, Any], idempotency_key: str | None
    ) -> NewJob:
        spec: JobSpec = {**_DELIVERY, "key": key, "idempotency_key": idempotency_key, "payload": message}
        try:
            return new_job(tenant, spec, self._shards.settings, {"deliver_to": target})
        except InvalidInput:
            # A result that only just fitted by itself does not fit in a message.
            brief = {name: value for name, value in message["data"].items() if name != "result"}
            spec["payload"] = message | {"data": brief | {"result_omitted": True}}
            return new_job(tenant, spec, Settings(shards=self._shards.count), {"deliver_to": target})

    async def _store(self, jobs: list[NewJob]) -> list[str]:
        for queue_id in {job.queue_id for job in jobs}:
            # No quota may keep this queue from being made.
            await self._queues.revive(queue_id, int(self._shards.clock.now()))
        ids = []
        for verdict in await self._submission.submit(jobs):
            if isinstance(verdict, TickwheelError):
                raise verdict
            ids.append(verdict.id)
        return ids


def _targets(change: Change, webhooks: Sequence[Row]) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Yield the event, the key and the `deliver_to` of each delivery that a change calls for."""
    if "body" in change:
        job = orjson.loads(change["body"] or "{}")
        if url := job.get("completion_webhook"):
            key = key_of_webhook(read_url(url).netloc.decode()[:200])
            yield (
                ending_event(change["data"]["status"]),
                key,
                {"url": url, "secret": job.get("completion_webhook_secret")},
            )
        return
    for event in webhook_events(change):
        for row in webhooks:
            if row["enabled"] and event in row["events"] and change["at"] >= row["created_ms"]:
                yield event, key_of_webhook(row["id"]), {"webhook_id": row["id"]}


def is_delivery_queue(queue_id: str) -> bool:
    return split_queue_id(queue_id)[1] == DELIVERY_QUEUE
