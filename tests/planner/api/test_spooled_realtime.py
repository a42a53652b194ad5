"""Spooled's SDK, unchanged, on live events, logins and outgoing webhooks. Every client here is given our address."""

import asyncio
import inspect
import re
from pathlib import Path

import pytest
from spooled import AsyncSpooledClient, SpooledClient, errors
from spooled.realtime import sse, unified, websocket
from spooled.resources.auth import AsyncAuthResource, AuthResource
from spooled.resources.webhooks import AsyncWebhooksResource, WebhooksResource

from tests.harness import wait_for
from tests.planner.api.team import FAR_OFF, QUEUE, ok

# These belong to sign-up and to inbound webhooks, which Tickwheel does not have.
LEFT_OUT = {"start_email_login", "check_email", "list_inbound_deliveries"}
# These only keep track of the program's own callbacks and the client's own state.
LOCAL = {"off", "get_state", "on_state_change"}
both = pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])


async def done(outcome):
    return await outcome if inspect.isawaitable(outcome) else outcome


async def first(events, type):
    while (event := await anext(events) if inspect.isasyncgen(events) else next(events)).type != type:
        pass
    return event


@pytest.fixture
def ws_url(team):
    return team.cluster.url.replace("http", "ws")


@pytest.fixture
async def new_sdk(team, ws_url, is_async):
    made = []

    def make(**credentials):
        kind = AsyncSpooledClient if is_async else SpooledClient
        made.append(kind(base_url=team.cluster.url, ws_url=ws_url, grpc_address="127.0.0.1:1", **credentials))
        return made[-1]

    yield make
    for each in made:
        await done(each.close())


def test_every_method_is_called_in_this_file():
    kinds = [AuthResource, AsyncAuthResource, WebhooksResource, AsyncWebhooksResource, unified.SpooledRealtime]
    kinds += [sse.SSEClient, sse.AsyncSSEClient, websocket.WebSocketClient, websocket.AsyncWebSocketClient]
    methods = {name for kind in kinds for name, _ in inspect.getmembers(kind, inspect.isfunction) if name[0] != "_"}
    assert methods - LEFT_OUT - LOCAL - set(re.findall(r"\.(\w+)\(", Path(__file__).read_text())) == set()


@both
async def test_logins(team, new_sdk):
    sdk = new_sdk(api_key=team.key)
    tokens = await done(sdk.auth.login({"api_key": team.key}))
    assert await done(sdk.get_jwt_token()) == await done(sdk.get_jwt_token())
    renewed = await done(sdk.auth.refresh({"refresh_token": tokens.refresh_token}))
    by_token = new_sdk(access_token=renewed.access_token)
    me = await done(by_token.auth.me())
    assert (me.organization_id, (me.expires_at - me.issued_at).total_seconds()) == (team.name, renewed.expires_in)
    assert (await done(by_token.jobs.get_stats())).total == 0
    assert (await done(sdk.auth.validate({"token": renewed.access_token}))).organization_id == team.name
    assert not (await done(sdk.auth.validate({"token": tokens.refresh_token}))).valid

    await done(by_token.auth.logout(tokens.refresh_token))
    assert not (await done(sdk.auth.validate({"token": renewed.access_token}))).valid
    with pytest.raises(errors.AuthenticationError):
        await done(sdk.auth.refresh({"refresh_token": tokens.refresh_token}))
    with pytest.raises(errors.AuthenticationError):
        await done(sdk.auth.login({"api_key": "tw_not-a-key"}))


@both
async def test_outgoing_webhooks(team, new_sdk, endpoint):
    webhooks = new_sdk(api_key=team.key).webhooks
    events = ["worker.registered", "worker.deregistered"]
    made = await done(webhooks.create({"name": "ops", "url": f"{endpoint.url}/", "events": events, "secret": "abc123"}))
    assert [each.id for each in await done(webhooks.list())] == [made.id]
    assert (await done(webhooks.test(made.id))).status_code == 200
    assert (await done(webhooks.update(made.id, {"name": "on call", "secret": None}))).events == events
    worker = ok(team.post("/workers/register", json={"queue_name": QUEUE, "hostname": "box"}), 201)["id"]
    ok(team.post(f"/workers/{worker}/deregister"), 204)
    wait_for(lambda: len(team.read(f"/outgoing-webhooks/{made.id}/deliveries", status="success")) == 2)

    last, _ = await done(webhooks.get_deliveries(made.id, {"status": "success"}))
    assert (last.event, last.status_code, last.payload["data"]["worker_id"]) == ("worker.deregistered", 200, worker)
    assert (await done(webhooks.retry_delivery(made.id, last.id))).success
    assert ["X-Spooled-Signature" in each.headers for each in endpoint.wait("/", 4)] == [True, False, False, False]
    assert (await done(webhooks.get(made.id))).last_status == "success"
    await done(webhooks.delete(made.id))
    with pytest.raises(errors.NotFoundError):
        await done(webhooks.get(made.id))


@both
async def test_server_sent_events(team, is_async):
    client = (sse.AsyncSSEClient if is_async else sse.SSEClient)(team.cluster.url, team.key, queue=QUEUE)
    failures = []
    client.on("job.failed", failures.append)
    await done(client.connect())
    id = team.dead_letter()
    await first(events := client.events(), "job.failed")
    assert [(each["job_id"], each["error"], each["will_retry"]) for each in failures] == [(id, "it broke", False)]
    await done(events.aclose() if is_async else events.close())

    id = team.submit(scheduled_at=FAR_OFF)
    await done(client.reconnect(job_id=id))
    ok(team.delete(f"/jobs/{id}"), 204)
    # A job's stream begins with its status, and ends by itself.
    seen = [each async for each in client.events()] if is_async else list(client.events())
    assert [each.data["new_status"] for each in seen if each.type == "job.status_changed"] == ["scheduled", "cancelled"]
    await done(client.close())


@both
async def test_websocket(team, ws_url, is_async):
    options = websocket.WebSocketConnectionOptions(ws_url, team.key)
    client, seen = (websocket.AsyncWebSocketClient if is_async else websocket.WebSocketClient)(options), []
    client.on_event(seen.append)
    await done(client.connect() if is_async else client.connect_async())

    async def until(type, count):
        while len(found := [each for each in seen if each.type == type]) < count:
            await (anext(events) if is_async else asyncio.sleep(0.01))
        return found

    events = client.events() if is_async else None
    await until("ping", 1)
    for queue in ("kept", "left"):
        await done(client.subscribe(websocket.SubscriptionFilter(queue=queue)))
    await done(client.unsubscribe(websocket.SubscriptionFilter(queue="left")))
    await done(client.ping())
    await until("ping", 2)
    team.submit(queue_name="left", scheduled_at=FAR_OFF)
    id = team.submit(queue_name="kept", scheduled_at=FAR_OFF)

    assert [each.data["job_id"] for each in await until("job.created", 1)] == [id]
    await done(client.disconnect())


@both
@pytest.mark.parametrize("type", ["websocket", "sse"])
async def test_the_unified_client(team, new_sdk, type):
    realtime, completed = await done(new_sdk(api_key=team.key).realtime(type=type)), []
    realtime.on("job.completed", completed.append)
    realtime.subscribe(wanted := unified.SubscriptionFilter(queue="default"))
    await first(realtime.events(), "ping")
    id = team.submit(type="noop", queue_name="default")

    assert wait_for(lambda: completed)[0].items() >= {"job_id": id, "queue_name": "default"}.items()
    realtime.unsubscribe(wanted)
    realtime.disconnect()
