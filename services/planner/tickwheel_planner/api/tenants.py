"""Tenants and their API keys, for the admin key alone."""

from typing import Annotated, Any, Literal

from pydantic import Field

from tickwheel.internal.model.fields import Name, TenantName, as_datetime
from tickwheel.internal.store.cluster.tables import Row
from tickwheel.replies import ApiKeyInfo, NewApiKey, TenantInfo
from tickwheel_planner.api.routing import Body, Call, Paging, Routes

route = Routes("Tenants")
Quota = Annotated[int, Field(strict=True, ge=1, le=10**12)]


class Quotas(Body):
    """Null is no limit."""

    max_submit_rate: Quota | None = Field(None, description="Jobs a second.")
    max_stored_jobs: Quota | None = Field(None, description="Jobs that have not ended.")
    max_queues: Quota | None = Field(None, description="Queues, which are never deleted.")


class TenantSpec(Quotas):
    name: TenantName


class ApiKeySpec(Body):
    role: Literal["read", "write", "worker"]
    name: Name | None = Field(None, description="A label for people.")


@route("POST", "/tenants", "admin", body=TenantSpec, status_code=201)
async def create_tenant(call: Call) -> TenantInfo:
    spec = await call.read(TenantSpec)
    return _info(
        spec.name, await call.store.tenants.create(spec.name, spec.model_dump(exclude={"name"}), call.caller.key_id)
    )


@route("GET", "/tenants", "admin")
async def list_tenants(call: Call, page: Paging) -> list[TenantInfo]:
    infos = [_info(name, row) for name, row in (await call.store.tenants.all()).items()]
    return page.cut(sorted(infos, key=lambda info: info.created_at, reverse=True))


@route("PUT", "/tenants/{name}", "admin", body=Quotas)
async def set_quotas(call: Call, name: str) -> TenantInfo:
    quotas = (await call.read(Quotas)).model_dump(exclude_unset=True)
    row = await call.store.tenants.set_quotas(name, quotas, call.caller.key_id)
    call.context.admission.tenants.forget(name)
    return _info(name, row)


@route("POST", "/tenants/{name}/api-keys", "admin", body=ApiKeySpec, status_code=201)
async def create_api_key(call: Call, name: str) -> NewApiKey:
    spec = await call.read(ApiKeySpec)
    key, row = await call.store.tenants.create_key(name, spec.role, spec.name, call.caller.key_id)
    return NewApiKey(**_key_fields(row), key=key)


@route("GET", "/tenants/{name}/api-keys", "admin")
async def list_api_keys(call: Call, page: Paging, name: str) -> list[ApiKeyInfo]:
    infos = [ApiKeyInfo(**_key_fields(row)) for row in (await call.store.tenants.keys_of(name)).values()]
    return page.cut(sorted(infos, key=lambda info: info.created_at, reverse=True))


@route("DELETE", "/tenants/{name}/api-keys/{id}", "admin", status_code=204)
async def revoke_api_key(call: Call, name: str, id: str) -> None:
    """The key stops working on every planner within two seconds."""
    await call.store.tenants.revoke_key(name, id, call.caller.key_id)
    call.context.auth.keys.forget()


def _info(name: str, row: Row) -> TenantInfo:
    quotas = {quota: row.get(quota) for quota in Quotas.model_fields}
    return TenantInfo(name=name, created_at=as_datetime(row["created_ms"]), **quotas)


def _key_fields(row: Row) -> dict[str, Any]:
    return {"id": row["id"], "role": row["role"], "name": row["name"], "created_at": as_datetime(row["created_ms"])}
