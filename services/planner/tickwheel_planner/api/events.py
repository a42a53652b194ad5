"""Live events as server-sent events. The OpenAPI document leaves these routes out, as their replies have no end."""

from contextlib import aclosing

from fastapi import Response
from starlette.types import Receive, Scope, Send

from tickwheel.errors import InvalidInput
from tickwheel.internal.model.fields import Name, QueueName, format_utc
from tickwheel.internal.store.feeds.changes import ENDED_STATUSES
from tickwheel.internal.tasks import until_one_ends
from tickwheel_planner.api.jobs import get_job
from tickwheel_planner.api.routing import Call, Routes
from tickwheel_planner.http_server import IS_STREAM
from tickwheel_planner.live.events import Run, Subscription, notice
from tickwheel_planner.live.stream import Stream

route = Routes("Events")
_HEADERS = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-store"),
    # nginx would otherwise hold events back until it had a buffer full.
    (b"x-accel-buffering", b"no"),
]


@route("GET", "/events", "read", include_in_schema=False)
async def stream_events(
    call: Call,
    queue_name: QueueName | None = None,
    queue: QueueName | None = None,
    job_id: Name | None = None,
    workflow_id: Name | None = None,
) -> Response:
    if queue and queue_name and queue != queue_name:
        raise InvalidInput("queue: is another name for queue_name; give only one")
    return _EventResponse(await _open(call, Subscription(queue_name or queue, job_id, workflow_id)))


@route("GET", "/events/jobs/{id}", "read", include_in_schema=False)
async def stream_job(call: Call, id: str) -> Response:
    """This begins with the job's present status, and ends when the job has."""
    await get_job(call, id)
    stream = await _open(call, Subscription(job_id=id))
    now_ms, job = await call.store.tenants.redis_time(), await get_job(call, id)
    # Earlier changes may still be on their way, and an ending among them may since have been undone by a retry.
    if "last-event-id" not in call.headers or job.status in ENDED_STATUSES:
        stream.since_ms = now_ms
        about = {"job_id": id, "queue_name": job.queue_name, "job_type": job.type, "timestamp": format_utc(now_ms)}
        stream.add_notice(
            notice("job.status", **about, status=job.status, old_status=job.status, new_status=job.status)
        )
    return _EventResponse(stream, ends_with_job=True)


async def _open(call: Call, subscription: Subscription) -> Stream:
    stream = Stream(call.context, call.caller, lambda: call.context.auth.from_request(call), [subscription])
    await stream.open(call.headers.get("last-event-id"))
    return stream


class _EventResponse(Response):
    def __init__(self, stream: Stream, ends_with_job: bool = False) -> None:
        super().__init__()
        self._stream = stream
        self._ends_with_job = ends_with_job

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope[IS_STREAM] = True
        await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
        await until_one_ends(self._send_events(send), _disconnection(receive))
        await send({"type": "http.response.body"})

    async def _send_events(self, send: Send) -> None:
        async with aclosing(self._stream.chunks()) as chunks:
            async for chunk in chunks:
                statuses = [run.template.data.get("new_status") for run in chunk] if self._ends_with_job else []
                # Spooled's clients do not know this ending, and would connect again for ever but for an error.
                if "skipped" in statuses:
                    chunk.append(notice("error", code="SKIPPED", message="the job was skipped"))
                body = "".join(map(self._encode, chunk)).encode()
                await send({"type": "http.response.body", "body": body, "more_body": True})
                if any(status in ENDED_STATUSES for status in statuses):
                    return

    def _encode(self, run: Run) -> str:
        (start, numbers), (name, head, tail, _) = self._stream.ids_of(run), run.template
        head = f'\nevent: {name}\ndata: {{"type":"{name}","data":{head}'
        return "".join([f"id: {start}{n}{head}{id}{tail}}}\n\n" for n, id in zip(numbers, run.job_ids, strict=True)])


async def _disconnection(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
