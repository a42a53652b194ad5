"""Keys, roles, tenants and limits over gRPC, and its standard services."""

import asyncio
import json
from unittest.mock import AsyncMock, Mock

from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from tests.harness import wait_for
from tests.planner.api.team import QUEUE, Team, ok
from tests.planner.grpc_api.wire import METHODS, ORDER, Wire, lease_of, refusal
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.model.webhooks import DELIVERY_QUEUE
from tickwheel_planner.api.in_flight import InFlight
from tickwheel_planner.grpc_api import messages
from tickwheel_planner.grpc_api.calls import guarded

ROLES_OF = dict.fromkeys(METHODS, ("worker", "write")) | {
    "Enqueue": ("write",),
    "GetJob": ("read", "write"),
    "GetQueueStats": ("read", "write"),
}


def test_each_call_needs_a_key_with_its_role(channel, team):
    keys = {role: team.new_key(role)["key"] for role in ("read", "worker")}

    for name, roles in ROLES_OF.items():
        for key in (None, "tw_not-a-key"):
            assert refusal(getattr(Wire(channel, key), name))[0] == "UNAUTHENTICATED", name
        for role, key in keys.items():
            if role not in roles:
                assert refusal(getattr(Wire(channel, key), name))[0] == "PERMISSION_DENIED", name
            elif name != "ProcessJobs":
                assert refusal(getattr(Wire(channel, key), name))[0] in ("INVALID_ARGUMENT", "NOT_FOUND"), name


def test_another_tenant_reaches_nothing_even_with_the_lease(channel, team, wire):
    id, stream = team.submit(), wire.StreamJobs(**ORDER)
    lease = lease_of(next(stream))
    team.wait(team.submit(), "pending")

    with Team(team.cluster) as other:
        stranger = Wire(channel, other.key)
    assert refusal(stranger.GetJob, job_id=id)[0] == "NOT_FOUND"
    assert refusal(stranger.Complete, **lease)[0] == "NOT_FOUND"
    assert refusal(stranger.Fail, **lease, error="no")[0] == "NOT_FOUND"
    assert refusal(stranger.RenewLease, **lease)[0] == "NOT_FOUND"
    assert refusal(stranger.Deregister, worker_id="tester")[0] == "NOT_FOUND"
    assert (stranger.GetQueueStats(queue_name=QUEUE).total, list(stranger.Dequeue(**ORDER).jobs)) == (0, [])
    assert wire.GetQueueStats(queue_name=QUEUE).processing == 1


def test_bad_input_is_refused_by_its_name_and_stores_nothing(team, wire):
    lease = {"job_id": "a", "lease_id": "b"}
    for call, fields, words in [
        (wire.Enqueue, {"payload": {"a": "x" * 300_000}}, "TICKWHEEL_MAX_PAYLOAD_BYTES"),
        (wire.Enqueue, {"payload": {"a": [float("nan")]}}, "NaN"),
        (wire.Enqueue, {"priority": 101}, "priority"),
        (wire.Enqueue, {"queue_name": "a\nb"}, "queue_name"),
        (wire.Enqueue, {"scheduled_at": {"seconds": 2**60}}, "scheduled_at"),
        (wire.Enqueue, {"fields_json": "{"}, "fields_json"),
        (wire.Enqueue, {"fields_json": "[]"}, "fields_json"),
        (wire.Enqueue, {"fields_json": '{"tpye": "a"}'}, "tpye"),
        (wire.Enqueue, {"fields_json": '{"priority": 1}', "priority": 2}, "give it once"),
        (wire.Dequeue, ORDER | {"batch_size": 101}, "batch_size"),
        (wire.Dequeue, ORDER | {"max_jobs": 1}, "max_jobs"),
        (wire.StreamJobs, ORDER | {"max_jobs": 1001}, "max_jobs"),
        (wire.StreamJobs, {"queue_name": QUEUE}, "worker_id"),
        (wire.StreamJobs, ORDER | {"queue_name": DELIVERY_QUEUE}, "only for the deliveries"),
        (wire.RenewLease, lease | {"extension_secs": -1}, "extension_secs"),
        (wire.Complete, {"job_id": "a"}, "lease_id"),
        (wire.Fail, lease, "error"),
    ]:
        status, message = refusal(call, **fields)
        assert (status, words in message) == ("INVALID_ARGUMENT", True), message
    assert refusal(wire.Enqueue, fields_json=" " * 5_000_000)[0] == "RESOURCE_EXHAUSTED"
    assert (team.read("/jobs/stats")["total"], team.read("/queues")) == (0, [])


async def test_a_large_request_is_refused_while_others_fill_the_planner():
    context = Mock(in_flight=InFlight(Settings(max_bytes_in_flight=3_000_000)))
    context.auth.from_hash = AsyncMock(return_value=Mock())
    rpc = Mock(invocation_metadata=lambda: [("x-api-key", "key")], abort=AsyncMock())

    async def store(call, request):
        await asyncio.sleep(0)
        return "stored"

    large, small = messages.EnqueueRequest(fields_json=" " * 2_000_000), messages.EnqueueRequest()
    handle = guarded(context, "write", store)
    assert await asyncio.gather(*(handle(each, rpc) for each in (large, large, small))) == ["stored", None, "stored"]
    status, message, _ = rpc.abort.call_args.args
    assert (status.name, "MAX_BYTES_IN_FLIGHT" in message, context.in_flight.used) == ("UNAVAILABLE", True, 0)


def test_tickwheels_own_fields_carry_what_spooleds_cannot(team, wire):
    fields = {"type": "report", "key": "account-7", "payload": [2**63]}
    wire.Enqueue(queue_name=QUEUE, max_retries=0, fields_json=json.dumps(fields))
    [job] = wait_for(lambda: wire.Dequeue(**ORDER).jobs)

    assert (job.type, job.key, job.payload_json, job.max_retries) == ("report", "account-7", f"[{2**63}]", 0)
    dependant = wire.Enqueue(queue_name=QUEUE, scheduled_at={"seconds": 4_070_908_800}).job_id
    assert team.read(f"/jobs/{dependant}")["scheduled_at"] == "2099-01-01T00:00:00Z"
    ok(team.post(f"/jobs/{dependant}/dependencies", json={"depends_on": [job.id]}))
    wire.Complete(**lease_of(job), result_json='"done"')
    assert wire.GetJob(job_id=job.id).job.result_json == '"done"'
    ok(team.post(f"/jobs/{dependant}/reschedule", json={"scheduled_at": "2020-01-01T00:00:00Z"}))
    assert json.loads(next(wire.StreamJobs(**ORDER)).results_json) == {job.id: "done"}


def test_a_reply_of_large_jobs_fits_what_a_client_accepts(team, wire):
    jobs = [{"payload": {"a": [1] * 100_000}}] * 4
    ids = {
        each["job_id"] for each in ok(team.post("/jobs/bulk", json={"queue_name": QUEUE, "jobs": jobs}))["succeeded"]
    }
    wait_for(lambda: team.read("/jobs/stats")["pending"] == 4)

    first = {job.id for job in wire.Dequeue(**ORDER, batch_size=100).jobs}
    assert first
    assert first | {job.id for job in wire.Dequeue(**ORDER, batch_size=100).jobs} == ids


def test_health_and_reflection_need_no_key(channel):
    check, database = health_pb2_grpc.HealthStub(channel).Check, ProtoReflectionDescriptorDatabase(channel)

    for name in ("", "spooled.v1.QueueService"):
        request = health_pb2.HealthCheckRequest(service=name)
        wait_for(lambda request=request: check(request).status == health_pb2.HealthCheckResponse.SERVING)
    files = {database.FindFileContainingSymbol(name).name for name in database.get_services()}
    assert (len(database.get_services()), len(files), "tickwheel.proto" in files) == (4, 3, True)
