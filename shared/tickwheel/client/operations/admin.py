"""What needs the admin key: tenants, their API keys, and the state of the cluster."""

from __future__ import annotations

from typing import Unpack

from tickwheel.client.fields import Quotas
from tickwheel.client.lazy import replies
from tickwheel.client.operations.queues import deletion_query
from tickwheel.client.planner import Planner, Steps, given, segment


def create_tenant(planner: Planner, name: str, **quotas: Unpack[Quotas]) -> Steps[replies.TenantInfo]:
    """Create a tenant. `max_submit_rate` is jobs a second; `max_stored_jobs` counts those that have not ended."""
    return planner.change(replies.TenantInfo, "POST", "/tenants", {"name": name, **quotas}, repeat="never")


def list_tenants(planner: Planner) -> Steps[list[replies.TenantInfo]]:
    """List the tenants."""
    return planner.pages(replies.TenantInfo, "/tenants")


def edit_tenant(planner: Planner, name: str, **quotas: Unpack[Quotas]) -> Steps[replies.TenantInfo]:
    """Change the quotas given; None removes one."""
    return planner.change(replies.TenantInfo, "PUT", f"/tenants/{segment(name)}", quotas, repeat="harmless")


def delete_tenant(planner: Planner, name: str, *, delete_jobs: bool = False) -> Steps[None]:
    """Delete a tenant with its API keys, queues, finished jobs and dead letters.

    Unfinished jobs or schedules raise `Conflict`, unless `delete_jobs` says to delete them too.
    """
    yield from planner.call("DELETE", f"/tenants/{segment(name)}{deletion_query(delete_jobs)}", repeat="deleting")


def create_api_key(planner: Planner, tenant: str, role: str, *, name: str | None = None) -> Steps[replies.NewApiKey]:
    """Make a key with the role read, write or worker. This reply is the only place where it is shown."""
    return planner.change(replies.NewApiKey, "POST", _keys_path(tenant), given(role=role, name=name), repeat="never")


def list_api_keys(planner: Planner, tenant: str) -> Steps[list[replies.ApiKeyInfo]]:
    """List the ids and roles of a tenant's keys."""
    return planner.pages(replies.ApiKeyInfo, _keys_path(tenant))


def revoke_api_key(planner: Planner, tenant: str, key_id: str) -> Steps[None]:
    """Revoke a key by its id. It stops working within seconds."""
    yield from planner.call("DELETE", f"{_keys_path(tenant)}/{segment(key_id)}", repeat="deleting")


def cluster(planner: Planner) -> Steps[replies.ClusterInfo]:
    """Return the running services, and which of them owns each shard."""
    return planner.get(replies.ClusterInfo, "/cluster")


def _keys_path(tenant: str) -> str:
    return f"/tenants/{segment(tenant)}/api-keys"
