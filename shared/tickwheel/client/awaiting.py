"""`AsyncClient`: the operations, carried out by awaiting."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, Unpack, overload

import httpx

from tickwheel.client.async_pool import AsyncPool
from tickwheel.client.base import BaseClient
from tickwheel.client.events import AsyncEventStream, Subscription
from tickwheel.client.fields import Delay, JobFields
from tickwheel.client.operations import (
    admin,
    dead_letters,
    insights,
    jobs,
    logs,
    matching_jobs,
    queues,
    schedules,
    webhooks,
    workers,
    workflows,
)
from tickwheel.client.per_loop import PerLoop
from tickwheel.client.planner import Planner, Result, Steps
from tickwheel.client.typed import HandlerOf, Payload
from tickwheel.job_id import JobId

Arguments = ParamSpec("Arguments")


def _awaiting(
    operation: Callable[Concatenate[Planner, Arguments], Steps[Result]],
) -> Callable[Concatenate["AsyncClient", Arguments], Coroutine[Any, Any, Result]]:
    @wraps(operation)
    async def method(self: "AsyncClient", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return await self._run(operation(self._planner, *args, **kwargs))

    return method


class AsyncClient(BaseClient):
    """`Client` for asyncio, with the same methods. Any number of event loops may use it, in any threads."""

    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, timeout: float = 30, retry_seconds: float = 60
    ) -> None:
        """The arguments are those of `Client`."""
        super().__init__(url, api_key, timeout=timeout, retry_seconds=retry_seconds)
        self._pools: PerLoop[AsyncPool] = PerLoop()

    @overload
    async def submit(
        self, type: str, payload: Any = None, *, delay: Delay | None = None, **fields: Unpack[JobFields]
    ) -> JobId: ...
    @overload
    async def submit(
        self, type: HandlerOf[Payload], payload: Payload, *, delay: Delay | None = None, **fields: Unpack[JobFields]
    ) -> JobId: ...
    @overload
    async def submit(
        self, type: HandlerOf[None], *, delay: Delay | None = None, **fields: Unpack[JobFields]
    ) -> JobId: ...
    @wraps(jobs.submit)
    async def submit(self, *args: Any, **kwargs: Any) -> JobId:
        return await self._run(jobs.submit(self._planner, *args, **kwargs))

    submit_many = _awaiting(jobs.submit_many)
    get = _awaiting(jobs.get)
    wait = _awaiting(jobs.wait)
    result = _awaiting(jobs.result)
    cancel = _awaiting(jobs.cancel)
    retry = _awaiting(jobs.retry)
    set_priority = _awaiting(jobs.set_priority)
    reschedule = _awaiting(jobs.reschedule)
    list_jobs = _awaiting(jobs.list_jobs)
    job_stats = _awaiting(jobs.job_stats)
    job_history = _awaiting(jobs.job_history)
    job_attempts = _awaiting(jobs.job_attempts)
    job_logs = _awaiting(logs.job_logs)

    submit_workflow = _awaiting(workflows.submit_workflow)
    submit_workflows = _awaiting(workflows.submit_workflows)
    get_workflow = _awaiting(workflows.get_workflow)
    wait_workflow = _awaiting(workflows.wait_workflow)
    list_workflows = _awaiting(workflows.list_workflows)
    cancel_workflow = _awaiting(workflows.cancel_workflow)
    retry_workflow = _awaiting(workflows.retry_workflow)
    job_dependencies = _awaiting(workflows.job_dependencies)
    add_dependencies = _awaiting(workflows.add_dependencies)
    job_steps = _awaiting(workflows.job_steps)
    signal = _awaiting(workflows.signal)
    signal_key = _awaiting(workflows.signal_key)

    cancel_many = _awaiting(matching_jobs.cancel_many)
    set_priority_many = _awaiting(matching_jobs.set_priority_many)
    retry_many = _awaiting(matching_jobs.retry_many)

    list_dead_letters = _awaiting(dead_letters.list_dead_letters)
    retry_dead_letters = _awaiting(dead_letters.retry_dead_letters)
    purge_dead_letters = _awaiting(dead_letters.purge_dead_letters)

    put_schedule = _awaiting(schedules.put_schedule)
    put_schedules = _awaiting(schedules.put_schedules)
    create_schedule = _awaiting(schedules.create_schedule)
    apply_schedules = _awaiting(schedules.apply_schedules)
    get_schedule = _awaiting(schedules.get_schedule)
    list_schedules = _awaiting(schedules.list_schedules)
    edit_schedule = _awaiting(schedules.edit_schedule)
    rename_schedule = _awaiting(schedules.rename_schedule)
    delete_schedule = _awaiting(schedules.delete_schedule)
    pause_schedule = _awaiting(schedules.pause_schedule)
    resume_schedule = _awaiting(schedules.resume_schedule)
    trigger_schedule = _awaiting(schedules.trigger_schedule)
    backfill_schedule = _awaiting(schedules.backfill_schedule)
    schedule_history = _awaiting(schedules.schedule_history)
    preview_schedule = _awaiting(schedules.preview_schedule)
    preview_edit = _awaiting(schedules.preview_edit)

    list_queues = _awaiting(queues.list_queues)
    get_queue = _awaiting(queues.get_queue)
    queue_stats = _awaiting(queues.queue_stats)
    configure_queue = _awaiting(queues.configure_queue)
    pause_queue = _awaiting(queues.pause_queue)
    resume_queue = _awaiting(queues.resume_queue)
    delete_queue = _awaiting(queues.delete_queue)
    list_keys = _awaiting(queues.list_keys)
    get_key = _awaiting(queues.get_key)

    create_webhook = _awaiting(webhooks.create_webhook)
    list_webhooks = _awaiting(webhooks.list_webhooks)
    get_webhook = _awaiting(webhooks.get_webhook)
    edit_webhook = _awaiting(webhooks.edit_webhook)
    delete_webhook = _awaiting(webhooks.delete_webhook)
    test_webhook = _awaiting(webhooks.test_webhook)
    webhook_deliveries = _awaiting(webhooks.webhook_deliveries)
    redeliver = _awaiting(webhooks.redeliver)

    list_workers = _awaiting(workers.list_workers)
    get_worker = _awaiting(workers.get_worker)
    register_worker = _awaiting(workers.register_worker)
    heartbeat_worker = _awaiting(workers.heartbeat_worker)
    deregister_worker = _awaiting(workers.deregister_worker)
    claim = _awaiting(workers.claim)
    heartbeat = _awaiting(workers.heartbeat)
    send_logs = _awaiting(logs.send_logs)
    send_progress = _awaiting(logs.send_progress)
    complete = _awaiting(workers.complete)
    fail = _awaiting(workers.fail)

    attention = _awaiting(insights.attention)
    overview = _awaiting(insights.overview)
    explain_job = _awaiting(insights.explain_job)
    explain_schedule = _awaiting(insights.explain_schedule)
    forecast = _awaiting(insights.forecast)
    reliability_report = _awaiting(insights.reliability_report)
    audit = _awaiting(insights.audit)

    create_tenant = _awaiting(admin.create_tenant)
    list_tenants = _awaiting(admin.list_tenants)
    edit_tenant = _awaiting(admin.edit_tenant)
    delete_tenant = _awaiting(admin.delete_tenant)
    create_api_key = _awaiting(admin.create_api_key)
    list_api_keys = _awaiting(admin.list_api_keys)
    revoke_api_key = _awaiting(admin.revoke_api_key)
    cluster = _awaiting(admin.cluster)

    def events(
        self,
        *,
        queue_name: str | None = None,
        job_id: str | None = None,
        workflow_id: str | None = None,
        last_event_id: str | None = None,
    ) -> AsyncEventStream:
        """Iterate over the live events that match all the filters, from now or from after `last_event_id`."""
        self._refuse_if_closed()
        filters = {"queue_name": queue_name, "job_id": job_id, "workflow_id": workflow_id}
        return AsyncEventStream(Subscription(self._planner, last_event_id, **filters), self._http_options)

    async def close(self) -> None:
        self._closed = True
        await self._pools.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _new_pool(self) -> AsyncPool:
        return AsyncPool(**self._http_options)

    async def _run(self, steps: Steps[Result]) -> Result:
        outcome = None
        while True:
            try:
                step = steps.send(outcome)
            except StopIteration as end:
                result: Result = end.value
                return result
            outcome = await self._carry_out(step)

    async def _carry_out(self, step: httpx.Request | float) -> httpx.Response | httpx.RequestError | None:
        if not isinstance(step, httpx.Request):
            await asyncio.sleep(step)
            return None
        self._refuse_if_closed()
        try:
            return await (await self._pools.get(self._new_pool)).send(step)
        except httpx.RequestError as error:
            return error
