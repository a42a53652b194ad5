"""Tenants, their quotas and their API keys. Only a hash of each key is stored."""

import hashlib
import secrets
from typing import Any

from tickwheel.errors import Conflict, NotFound, Unavailable
from tickwheel.internal.model.fields import DEFAULT_TENANT
from tickwheel.internal.store.cluster.tables import Action, Row, Table
from tickwheel.internal.store.redis.shards import Shards

# A revoked key works on other planners for this long at most.
REMEMBER_KEY_SECONDS = 2.0


def check_open(name: str, row: Row) -> None:
    if row.get("is_closed"):
        raise Conflict(f"the tenant {name!r} is being deleted; if that was interrupted, delete it again")


def hash_key(key: str) -> str:
    """Hash an API key. A key holds 256 random bits, so it needs no slow hash."""
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


class Tenants:
    """A tenant's row has `created_ms` and any quotas; a key's has `id`, `tenant`, `role`, `name` and `created_ms`.

    A tenant has `is_closed` while it is being deleted. One that took a deleted tenant's name has a `generation`, as do
    its keys.
    """

    def __init__(self, shards: Shards) -> None:
        self._shards = shards
        self._tenants = Table(shards, "tenants")
        self._keys = Table(shards, "api-keys")
        # This is when the cluster first started. It is known once the store is open.
        self.first_started_ms = 0

    async def ensure_default(self) -> None:
        row = await self._tenants.update(DEFAULT_TENANT, lambda row: row or {"created_ms": self._now()}) or {}
        self.first_started_ms = row["created_ms"]

    async def keep_copy(self) -> None:
        await self._tenants.keep_copy()
        await self._keys.keep_copy()

    async def all(self) -> dict[str, Row]:
        return await self._tenants.read()

    async def get(self, name: str) -> Row:
        if (row := await self._tenants.get(name)) is not None:
            return row
        # The default tenant is never deleted. A refusal would make the intake reject good records, when this may be
        # only a replaced primary that has restarted without its data.
        if name == DEFAULT_TENANT or await self._tenants.get(DEFAULT_TENANT) is None:
            raise Unavailable("Redis has no tenants, so it has lost its data; to go on without that, restart a planner")
        raise NotFound(f"there is no tenant named {name!r}")

    async def get_open(self, name: str) -> Row:
        """Return the row of a tenant that may be given new work."""
        check_open(name, row := await self.get(name))
        return row

    async def redis_time(self) -> int:
        """Return Redis's own time, which unlike the estimate is exactly in order with the times of events."""
        return (await self._shards.run_timed("cluster/read_table", 0, {"table": "tenants", "fields": []}))[1]

    async def create(self, name: str, quotas: dict[str, Any], actor: str) -> Row:
        created_ms = await self.redis_time()

        def add(row: Row | None) -> Row:
            if row is not None:
                raise Conflict(f"the tenant {name!r} already exists")
            return {"created_ms": created_ms, **quotas}

        return await self._tenants.update(name, add, Action("tenant_created", {"tenant": name, "actor": actor})) or {}

    async def set_quotas(self, name: str, quotas: dict[str, Any], actor: str) -> Row:
        await self.get(name)
        action = Action("tenant_updated", {"tenant": name, "actor": actor})
        return await self._tenants.update(name, lambda row: row and row | quotas, action) or await self.get(name)

    async def set_closed(self, name: str, is_closed: bool) -> None:
        def change(row: Row | None) -> Row | None:
            return row and (row | {"is_closed": is_closed} if is_closed or "is_closed" in row else row)

        await self._tenants.update(name, change)

    async def remove(self, name: str, actor: str) -> None:
        await self._tenants.update(name, lambda _: None, Action("tenant_deleted", {"tenant": name, "actor": actor}))

    async def take_submits(self, name: str, rate: int, jobs: int) -> int:
        """Count jobs against a submit rate. Returns 0, or the milliseconds until they would be allowed."""
        shard = self._shards.next_writable(0)  # any shard can hold the count while the first is away
        reply = await self._shards.run(
            "cluster/take_tokens", shard, name=f"submit:{name}", rate=rate, burst=rate, wanted=jobs, whole=True
        )
        return 0 if reply[0] else max(1, int(reply[1]))

    async def create_key(self, tenant: str, role: str, name: str | None, actor: str) -> tuple[str, Row]:
        generation = (await self.get_open(tenant)).get("generation")
        key = f"tw_{secrets.token_urlsafe(32)}"
        row = {
            "id": f"key_{secrets.token_hex(8)}",
            "tenant": tenant,
            "role": role,
            "name": name,
            "created_ms": self._now(),
        } | ({"generation": generation} if generation else {})
        action = Action("api_key_created", {"tenant": tenant, "actor": actor, "api_key_id": row["id"], "role": role})
        await self._keys.update(hash_key(key), lambda _: row, action)
        return key, row

    async def find_key(self, key_hash: str) -> Row | None:
        return await self._keys.get(key_hash)

    async def keys_of(self, tenant: str) -> dict[str, Row]:
        await self.get(tenant)
        return {key_hash: row for key_hash, row in (await self._keys.read()).items() if row["tenant"] == tenant}

    async def revoke_key(self, tenant: str, id: str, actor: str) -> None:
        for key_hash, row in (await self.keys_of(tenant)).items():
            if row["id"] == id:
                return await self._revoke(key_hash, row, actor)
        raise NotFound(f"the tenant {tenant!r} has no API key with the id {id!r}")

    async def revoke_keys(self, tenant: str, actor: str) -> None:
        for key_hash, row in (await self.keys_of(tenant)).items():
            await self._revoke(key_hash, row, actor)

    async def _revoke(self, key_hash: str, row: Row, actor: str) -> None:
        action = Action("api_key_revoked", {"tenant": row["tenant"], "actor": actor, "api_key_id": row["id"]})
        await self._keys.update(key_hash, lambda _: None, action)

    def _now(self) -> int:
        return int(self._shards.clock.now())
