"""Live events over a WebSocket, whose client can change its subscriptions as it goes."""

from contextlib import aclosing, suppress
from functools import partial
from typing import Literal

from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from pydantic import ValidationError

from tickwheel.errors import InvalidInput, TickwheelError, Unavailable
from tickwheel.internal.model.fields import Name, QueueName
from tickwheel.internal.model.problems import invalid_input
from tickwheel.internal.tasks import until_one_ends
from tickwheel_planner.api.auth import bearer_of
from tickwheel_planner.api.context import Context
from tickwheel_planner.api.errors import json_response
from tickwheel_planner.api.routing import Body
from tickwheel_planner.live.events import Subscription, notice
from tickwheel_planner.live.stream import Stream

router = APIRouter(prefix="/api/v1")
_MOST_SUBSCRIPTIONS = 1000
# Each event is a message of its own, which costs about this many times what it does among server-sent events.
_COST_OF_EVENT = 8
# Spooled's asynchronous client connects again only after a close that is not a normal one.
_TRY_AGAIN, _REFUSED = 1012, 1008


class Command(Body):
    cmd: Literal["subscribe", "unsubscribe", "ping"]
    queue: QueueName | None = None
    job_id: Name | None = None
    workflow_id: Name | None = None


@router.websocket("/ws")
async def stream_over_websocket(socket: WebSocket) -> None:
    try:
        stream = await _open(socket)
    except TickwheelError as error:
        body = {"code": error.code, "message": error.message, "details": None}
        return await socket.send_denial_response(json_response(body, error.status))
    # The server raises RuntimeError at a send that follows its own close, as at a shutdown.
    with suppress(WebSocketDisconnect, RuntimeError):
        await socket.accept()
        await until_one_ends(_send_events(socket, stream), _take_commands(socket, stream))


async def _open(socket: WebSocket) -> Stream:
    """The dashboard's cookie is not taken, since a page of any other site could open a WebSocket with it."""
    context: Context = socket.app.state.context
    if not context.is_open:
        raise Unavailable("the planner has not reached Redis yet")
    bearer = socket.query_params.get("token") or bearer_of(socket.headers.get("authorization", ""))
    identify = partial(context.auth.from_bearer, bearer)
    (caller := await identify()).require("read")
    if socket.query_params.keys() - {"token", "last_event_id"}:
        raise InvalidInput("the only parameters are token and last_event_id; choose events with the command subscribe")
    stream = Stream(context, caller, identify, [Subscription()])
    await stream.open(socket.query_params.get("last_event_id") or socket.headers.get("last-event-id"))
    return stream


async def _send_events(socket: WebSocket, stream: Stream) -> None:
    is_refused = False
    async with aclosing(stream.chunks(_COST_OF_EVENT)) as chunks:
        async for chunk in chunks:
            for run in chunk:
                (start, numbers), (name, head, tail, data) = stream.ids_of(run), run.template
                for number, id in zip(numbers, run.job_ids, strict=True):
                    await socket.send_text(f'{{"id":"{start}{number}","type":"{name}","data":{head}{id}{tail}}}')
                is_refused = data.get("code") == "UNAUTHORIZED"
    await socket.close(_REFUSED if is_refused else _TRY_AGAIN)


async def _take_commands(socket: WebSocket, stream: Stream) -> None:
    """A client gets every event until it first subscribes, and from then on only what it is subscribed to."""
    chosen: set[Subscription] = set()
    while (message := await socket.receive())["type"] == "websocket.receive":
        try:
            command = Command.model_validate_json(message.get("text") or message.get("bytes") or "")
        except ValidationError as error:
            stream.add_notice(notice("error", code=InvalidInput.code, message=invalid_input(error, Command).message))
        else:
            _obey(command, stream, chosen)
        await stream.wait_for_notices()


def _obey(command: Command, stream: Stream, chosen: set[Subscription]) -> None:
    subscription = Subscription(command.queue, command.job_id, command.workflow_id)
    if command.cmd == "ping":
        return stream.ping()
    if command.cmd == "unsubscribe":
        chosen.discard(subscription)
    elif len(chosen) < _MOST_SUBSCRIPTIONS:
        chosen.add(subscription)
    else:
        message = f"a WebSocket may have {_MOST_SUBSCRIPTIONS:,} subscriptions; subscribe to a queue instead"
        return stream.add_notice(notice("error", code=InvalidInput.code, message=message))
    stream.follower.subscriptions = list(chosen)
    stream.add_notice(notice(f"{command.cmd}d", **command.model_dump(exclude={"cmd"}, exclude_none=True)))
