"""`Client`: the operations, carried out by blocking."""

import os
import time
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, Unpack, overload

import httpx

from tickwheel.client.base import BaseClient
from tickwheel.client.events import EventStream, Subscription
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
from tickwheel.client.planner import Planner, Result, Steps
from tickwheel.client.typed import HandlerOf, Payload
from tickwheel.job_id import JobId

Arguments = ParamSpec("Arguments")


def _blocking(
    operation: Callable[Concatenate[Planner, Arguments], Steps[Result]],
) -> Callable[Concatenate["Client", Arguments], Result]:
    @wraps(operation)
    def method(self: "Client", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return self._run(operation(self._planner, *args, **kwargs))

    return method


class Client(BaseClient):
    """Tickwheel's HTTP API. Make one and keep it: it pools its connections, and threads may share it."""

    _http: httpx.Client | None = None
    _pid = 0

    @overload
    def submit(
        self, type: str, payload: Any = None, *, delay: Delay | None = None, **fields: Unpack[JobFields]
    ) -> JobId: ...
    @overload
    def submit(
        self, type: HandlerOf[Payload], payload: Payload, *, delay: Delay | None = None, **fields: Unpack[JobFields]
    ) -> JobId: ...
    @overload
    def submit(self, type: HandlerOf[None], *, delay: Delay | None = None, **fields: Unpack[JobFields]) -> JobId: ...
    @wraps(jobs.submit)
    def submit(self, *args: Any, **kwargs: Any) -> JobId:
        return self._run(jobs.submit(self._planner, *args, **kwargs))

    submit_many = _blocking(jobs.submit_many)
    get = _blocking(jobs.get)
    wait = _blocking(jobs.wait)
    result = _blocking(jobs.result)
    cancel = _blocking(jobs.cancel)
    retry = _blocking(jobs.retry)
    set_priority = _blocking(jobs.set_priority)
    reschedule = _blocking(jobs.reschedule)
    list_jobs = _blocking(jobs.list_jobs)
    job_stats = _blocking(jobs.job_stats)
    job_history = _blocking(jobs.job_history)
    job_attempts = _blocking(jobs.job_attempts)
    job_logs = _blocking(logs.job_logs)

    submit_workflow = _blocking(workflows.submit_workflow)
    submit_workflows = _blocking(workflows.submit_workflows)
    get_workflow = _blocking(workflows.get_workflow)
    wait_workflow = _blocking(workflows.wait_workflow)
    list_workflows = _blocking(workflows.list_workflows)
    cancel_workflow = _blocking(workflows.cancel_workflow)
    retry_workflow = _blocking(workflows.retry_workflow)
    job_dependencies = _blocking(workflows.job_dependencies)
    add_dependencies = _blocking(workflows.add_dependencies)
    job_steps = _blocking(workflows.job_steps)
    signal = _blocking(workflows.signal)
    signal_key = _blocking(workflows.signal_key)

    cancel_many = _blocking(matching_jobs.cancel_many)
    set_priority_many = _blocking(matching_jobs.set_priority_many)
    retry_many = _blocking(matching_jobs.retry_many)

    list_dead_letters = _blocking(dead_letters.list_dead_letters)
    retry_dead_letters = _blocking(dead_letters.retry_dead_letters)
    purge_dead_letters = _blocking(dead_letters.purge_dead_letters)

    put_schedule = _blocking(schedules.put_schedule)
    put_schedules = _blocking(schedules.put_schedules)
    create_schedule = _blocking(schedules.create_schedule)
    apply_schedules = _blocking(schedules.apply_schedules)
    get_schedule = _blocking(schedules.get_schedule)
    list_schedules = _blocking(schedules.list_schedules)
    edit_schedule = _blocking(schedules.edit_schedule)
    rename_schedule = _blocking(schedules.rename_schedule)
    delete_schedule = _blocking(schedules.delete_schedule)
    pause_schedule = _blocking(schedules.pause_schedule)
    resume_schedule = _blocking(schedules.resume_schedule)
    trigger_schedule = _blocking(schedules.trigger_schedule)
    backfill_schedule = _blocking(schedules.backfill_schedule)
    schedule_history = _blocking(schedules.schedule_history)
    preview_schedule = _blocking(schedules.preview_schedule)
    preview_edit = _blocking(schedules.preview_edit)

    list_queues = _blocking(queues.list_queues)
    get_queue = _blocking(queues.get_queue)
    queue_stats = _blocking(queues.queue_stats)
    configure_queue = _blocking(queues.configure_queue)
    pause_queue = _blocking(queues.pause_queue)
    resume_queue = _blocking(queues.resume_queue)
    delete_queue = _blocking(queues.delete_queue)
    list_keys = _blocking(queues.list_keys)
    get_key = _blocking(queues.get_key)

    create_webhook = _blocking(webhooks.create_webhook)
    list_webhooks = _blocking(webhooks.list_webhooks)
    get_webhook = _blocking(webhooks.get_webhook)
    edit_webhook = _blocking(webhooks.edit_webhook)
    delete_webhook = _blocking(webhooks.delete_webhook)
    test_webhook = _blocking(webhooks.test_webhook)
    webhook_deliveries = _blocking(webhooks.webhook_deliveries)
    redeliver = _blocking(webhooks.redeliver)

    list_workers = _blocking(workers.list_workers)
    get_worker = _blocking(workers.get_worker)
    register_worker = _blocking(workers.register_worker)
    heartbeat_worker = _blocking(workers.heartbeat_worker)
    deregister_worker = _blocking(workers.deregister_worker)
    claim = _blocking(workers.claim)
    heartbeat = _blocking(workers.heartbeat)
    send_logs = _blocking(logs.send_logs)
    send_progress = _blocking(logs.send_progress)
    complete = _blocking(workers.complete)
    fail = _blocking(workers.fail)

    attention = _blocking(insights.attention)
    overview = _blocking(insights.overview)
    explain_job = _blocking(insights.explain_job)
    explain_schedule = _blocking(insights.explain_schedule)
    forecast = _blocking(insights.forecast)
    reliability_report = _blocking(insights.reliability_report)
    audit = _blocking(insights.audit)

    create_tenant = _blocking(admin.create_tenant)
    list_tenants = _blocking(admin.list_tenants)
    edit_tenant = _blocking(admin.edit_tenant)
    delete_tenant = _blocking(admin.delete_tenant)
    create_api_key = _blocking(admin.create_api_key)
    list_api_keys = _blocking(admin.list_api_keys)
    revoke_api_key = _blocking(admin.revoke_api_key)
    cluster = _blocking(admin.cluster)

    def events(
        self,
        *,
        queue_name: str | None = None,
        job_id: str | None = None,
        workflow_id: str | None = None,
        last_event_id: str | None = None,
    ) -> EventStream:
        """Iterate over the live events that match all the filters, from now or from after `last_event_id`."""
        self._refuse_if_closed()
        filters = {"queue_name": queue_name, "job_id": job_id, "workflow_id": workflow_id}
        return EventStream(Subscription(self._planner, last_event_id, **filters), self._http_options)

    def close(self) -> None:
        self._closed = True
        if self._http is not None:
            self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _pool(self) -> httpx.Client:
        """Return the connection pool, which is made on first use.

        It is made again after a fork, because a child that shared its parent's connections could read their replies.
        """
        if self._http is None or self._pid != os.getpid():
            self._http, self._pid = httpx.Client(**self._http_options), os.getpid()
        return self._http

    def _run(self, steps: Steps[Result]) -> Result:
        outcome = None
        while True:
            try:
                step = steps.send(outcome)
            except StopIteration as end:
                result: Result = end.value
                return result
            outcome = self._carry_out(step)

    def _carry_out(self, step: httpx.Request | float) -> httpx.Response | httpx.RequestError | None:
        if not isinstance(step, httpx.Request):
            time.sleep(step)
            return None
        self._refuse_if_closed()
        try:
            return self._pool().send(step)
        except httpx.RequestError as error:
            return error
