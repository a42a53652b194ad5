"""Outgoing webhooks: their definitions, and how their latest deliveries went."""

import asyncio
import secrets
from typing import Any

import orjson

from tickwheel.errors import Conflict, NotFound, Unavailable
from tickwheel.internal.model.webhooks import check_host
from tickwheel.internal.store.cluster.tables import Action, Row, Share, ShareFull, Table
from tickwheel.internal.store.cluster.tenants import Tenants
from tickwheel.internal.store.format.stored_format import StoredFormat
from tickwheel.internal.store.redis.shards import Shards

MOST_WEBHOOKS = 50
# A webhook is disabled once this many deliveries in a row have used up their retries.
MOST_FAILURES = 20
# The time of a success that follows a success is stored no more often than this.
_SUCCESS_GAP_MS = 5000


class Webhooks:
    """A row has `id`, `tenant`, `name`, `url`, `events`, `format`, `secret`, `enabled`, `created_ms` and `updated_ms`.

    Its outcome, which changes often and is no part of a backup, has `status`, `at_ms` and `failures`.
    """

    def __init__(self, shards: Shards, stored_format: StoredFormat, tenants: Tenants) -> None:
        self._shards = shards
        self._format = stored_format
        self._tenants = tenants
        self._table = Table(shards, "webhooks")
        self._outcomes = Table(shards, "webhook-outcomes")

    async def all(self) -> list[Row]:
        return sorted((await self._table.read()).values(), key=lambda row: (row["created_ms"], row["id"]))

    async def of_tenant(self, tenant: str) -> list[Row]:
        return [row for row in await self.all() if row["tenant"] == tenant]

    async def get(self, tenant: str, id: str) -> Row:
        if (row := await self._table.get(f"{tenant}/{id}")) is None:
            raise _no_such_webhook(id)
        return row

    async def outcomes(self, rows: list[Row]) -> list[Row]:
        found = await self._outcomes.read([_field(row) for row in rows])
        return [found.get(_field(row), {}) for row in rows]

    async def create(self, tenant: str, fields: dict[str, Any], actor: str, request: str | None = None) -> Row:
        """A repeat of the same `request` makes no second webhook."""
        check_host(fields["url"], self._shards.settings, "url")
        await self._format.require("an outgoing webhook")
        await self._tenants.get_open(tenant)
        id, now = f"wh_{request[:16] if request else secrets.token_hex(8)}", await self._tenants.redis_time()
        new = {"id": id, "tenant": tenant, **fields, "created_ms": now, "updated_ms": now}
        action, share = _action("webhook_created", new, actor), Share(f"{tenant}/", MOST_WEBHOOKS)
        try:
            row = await self._table.update(_field(new), lambda row: row or new, action, share) or new
        except ShareFull:
            raise Conflict(f"the tenant already has {MOST_WEBHOOKS} outgoing webhooks; delete one") from None
        if row | fields != row:
            raise Conflict("this Idempotency-Key was used for a different webhook")
        await self.copy_to_shards()
        return row

    async def edit(self, tenant: str, id: str, changes: dict[str, Any], actor: str) -> Row:
        before = await self.get(tenant, id)
        if has_moved := changes.get("url", before["url"]) != before["url"]:
            check_host(changes["url"], self._shards.settings, "url")
        updated = {"updated_ms": int(self._shards.clock.now())}
        row = await self._table.update(
            _field(before),
            lambda row: row and (row if row | changes == row else row | changes | updated),
            _action("webhook_updated", before, actor),
        )
        if row is None:
            raise _no_such_webhook(id)
        if has_moved or (row["enabled"] and not before["enabled"]):
            await self._outcomes.update(_field(row), lambda _: None)
        await self.copy_to_shards()
        return row

    async def delete(self, tenant: str, id: str, actor: str) -> None:
        row = await self.get(tenant, id)
        await self._outcomes.update(_field(row), lambda _: None)
        await self._table.update(_field(row), lambda _: None, _action("webhook_deleted", row, actor))
        await self.copy_to_shards()

    async def note_outcome(self, row: Row, has_succeeded: bool) -> None:
        """Record a delivery that has succeeded, or has failed for good."""
        now = int(self._shards.clock.now())

        def change(last: Row | None) -> Row:
            if has_succeeded and last and last["status"] == "success" and now < last["at_ms"] + _SUCCESS_GAP_MS:
                return last
            failures = 0 if has_succeeded else 1 + (last["failures"] if last else 0)
            status = "success" if has_succeeded else "auto_disabled" if failures >= MOST_FAILURES else "failed"
            return {"status": status, "at_ms": now, "failures": failures}

        if (await self._outcomes.update(_field(row), change) or {})["status"] == "auto_disabled":
            action = _action("webhook_disabled", row, "dispatcher")
            await self._table.update(_field(row), lambda row: row and row | {"enabled": False}, action)
            await self.copy_to_shards()

    async def copy_to_shards(self) -> None:
        """Tell every shard whose changes to note. One that is away learns it from a dispatcher when it is back."""
        read_at, rows = await self._shards.run("webhooks/read_all", 0)
        tenants = sorted({row["tenant"] for row in map(orjson.loads, rows) if row["enabled"]})
        calls = (
            self._shards.run_durably("webhooks/set_tenants", shard, tenants=tenants, read_at=read_at)
            for shard in self._shards.all
        )
        for reply in await asyncio.gather(*calls, return_exceptions=True):
            if isinstance(reply, BaseException) and not (self._shards.is_cluster and isinstance(reply, Unavailable)):
                raise reply


def _field(row: Row) -> str:
    return f"{row['tenant']}/{row['id']}"


def _action(event: str, row: Row, actor: str) -> Action:
    return Action(event, {"tenant": row["tenant"], "actor": actor, "webhook_id": row["id"]})


def _no_such_webhook(id: str) -> NotFound:
    return NotFound(f"there is no outgoing webhook {id[:80]!r}")
