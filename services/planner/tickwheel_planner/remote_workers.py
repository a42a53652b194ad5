"""The list of a tenant's remote workers: those that reach the planner over HTTP or gRPC."""

from typing import Any

from tickwheel.errors import NotFound
from tickwheel.internal.store import Store
from tickwheel.internal.store.cluster.members import workers_of
from tickwheel.internal.store.ids import new_lease_id
from tickwheel_planner.admission import Admission
from tickwheel_planner.worker_requests import Registration, WorkerHeartbeat

HEARTBEAT_SECONDS = 10
# A worker that has been silent for this long no longer counts as serving its queue.
_KEEP_MS = 90_000
_MOST_QUEUES_LISTED = 1000


class RemoteWorkers:
    def __init__(self, store: Store, admission: Admission) -> None:
        self._store = store
        self._admission = admission

    async def register(self, tenant: str, worker: Registration) -> str:
        id = worker.worker_id or f"{worker.hostname[:40]}-{new_lease_id()[:8]}"
        news = {"hostname": worker.hostname, "max_concurrency": worker.max_concurrency or 1}
        await self.note_alive(tenant, id, news, worker.queue_name)
        about = {"worker_id": id, "hostname": worker.hostname, "queue_name": worker.queue_name}
        await self._store.feeds.announce(tenant, "worker.registered", **about)
        return id

    async def heartbeat(self, tenant: str, id: str, beat: WorkerHeartbeat) -> None:
        if not await self.note_alive(
            tenant, id, {"current_jobs": beat.current_jobs, "status": beat.status or "healthy"}
        ):
            raise no_such_worker(id)

    async def deregister(self, tenant: str, id: str) -> None:
        if await self._store.members.find(workers_of(tenant), id) is None:
            raise no_such_worker(id)
        await self._store.members.withdraw(workers_of(tenant), id)
        await self._store.feeds.announce(tenant, "worker.deregistered", worker_id=id)

    async def registered_concurrency(self, tenant: str, id: str) -> int | None:
        info = await self._store.members.find(workers_of(tenant), id)
        # A worker that has only claimed is listed with no hostname.
        return info["max_concurrency"] if info and info["hostname"] else None

    async def note_alive(self, tenant: str, id: str, news: dict[str, Any], queue_name: str | None = None) -> bool:
        """Refresh a worker's entry. One that names a queue need not have registered. Returns whether there is one."""
        members, group = self._store.members, workers_of(tenant)
        info = await members.find(group, id)
        if info is None and queue_name is None:
            return False
        info = info or {"hostname": "", "queues": [], "status": "healthy", "current_jobs": 0, "max_concurrency": 1}
        is_new_queue = queue_name is not None and queue_name not in info["queues"]
        queues = [*info["queues"], queue_name][-_MOST_QUEUES_LISTED:] if is_new_queue else info["queues"]
        await members.announce(group, id, info | news | {"queues": queues}, _KEEP_MS)
        if is_new_queue:
            self._admission.note_worker(tenant)
        return True


def no_such_worker(id: str) -> NotFound:
    return NotFound(
        f"there is no worker {id[:255]!r}; one that has been silent for {_KEEP_MS // 1000} s must register again"
    )
