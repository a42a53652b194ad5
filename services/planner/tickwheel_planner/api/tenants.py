"""Tenants and their API keys, for the admin key alone."""

from typing import Annotated, Any, Literal

from pydantic import Field

from tickwheel.internal.model.fields import Name, TenantName, as_datetime
from tickwheel.internal.store.cluster.tables import Row
from tickwheel.replies import ApiKeyInfo, NewApiKey, TenantInfo
from tickwheel_planner.api.queues import DeleteJobs
from tickwheel_planner.api.routing import Body, Call, Paging, Routes

route = Routes("Tenants")
Quota = Annotated[int, Field(strict=True, ge=1, le=10**12)]


class Quotas(Body):
    """Null is no limit."""

    max_submit_rate: Quota | None = Field(None, description="Jobs a second.")
    max_stored_jobs: Quota | None = Field(None, description="Jobs that have not ended.")
    max_queues: Quota | None = Field(None, description="Queues.")
    max_schedules: Quota | None = Field(None, description="Schedules, paused ones included.")


class TenantSpec(Quotas):
    name: TenantName


class ApiKeySpec(Body):
    role: Literal["read", "write", "worker"]
    name: Name | None = Field(None, description="A label for people.")


@route("POST", "/tenants", "admin", body=TenantSpec, status_code=201)
async def create_tenant(call: Call) -> TenantInfo:
    spec = await call.read(TenantSpec)
    quotas = spec.model_dump(exclude={"name"})
    await _check_format(call, quotas)
    return _info(spec.name, await call.store.tenant_deletion.create_afresh(spec.name, quotas, call.caller.key_id))


@route("GET", "/tenants", "admin")
async def list_tenants(call: Call, page: Paging) -> list[TenantInfo]:
    infos = [_info(name, row) for name, row in (await call.store.tenants.all()).items()]
    return page.cut(sorted(infos, key=lambda info: info.created_at, reverse=True))


@route("PUT", "/tenants/{name}", "admin", body=Quotas)
async def set_quotas(call: Call, name: str) -> TenantInfo:
    quotas = (await call.read(Quotas)).model_dump(exclude_unset=True)
    await _check_format(call, quotas)
    row = await call.store.tenants.set_quotas(name, quotas, call.caller.key_id)
    call.context.admission.tenants.forget(name)
    return _info(name, row)


@route("DELETE", "/tenants/{name}", "admin", status_code=204)
async def delete_tenant(call: Call, name: str, delete_jobs: DeleteJobs = False) -> None:
    """Its API keys, queues, finished jobs, dead letters and counters go with it."""
    try:
        await call.store.tenant_deletion.delete(name, call.caller.key_id, delete_jobs=delete_jobs)
    finally:
        call.context.admission.tenants.forget(name)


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


async def _check_format(call: Call, quotas: dict[str, Any]) -> None:
    """An old service would ignore this quota."""
    if quotas.get("max_schedules") is not None:
        await call.store.format.require("max_schedules")


def _info(name: str, row: Row) -> TenantInfo:
    quotas = {quota: row.get(quota) for quota in Quotas.model_fields}
    return TenantInfo(name=name, created_at=as_datetime(row["created_ms"]), **quotas)


def _key_fields(row: Row) -> dict[str, Any]:
    return {"id": row["id"], "role": row["role"], "name": row["name"], "created_at": as_datetime(row["created_ms"])}
