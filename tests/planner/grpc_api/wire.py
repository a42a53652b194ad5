"""A client built from Tickwheel's own .proto."""

from functools import partial
from queue import SimpleQueue

import grpc
import pytest

from tests.harness import PATIENCE
from tests.planner.api.team import QUEUE
from tickwheel_planner.grpc_api import messages

METHODS = {
    method.name: method for service in messages.DESCRIPTOR.services_by_name.values() for method in service.methods
}
ORDER = {"queue_name": QUEUE, "worker_id": "tester"}


def new_channel(address, *options):
    return grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0), *options])


class Wire:
    """Each call is a method, which takes the fields of its request: `wire.GetJob(job_id=id)`."""

    def __init__(self, channel, key):
        self._channel = channel
        self._metadata = [("authorization", f"Bearer {key}")] if key else []

    def __getattr__(self, name):
        method = METHODS[name]
        request_class, response_class = (
            getattr(messages, each.name) for each in (method.input_type, method.output_type)
        )
        kind = "_".join("stream" if each else "unary" for each in (method.client_streaming, method.server_streaming))
        path = f"/{method.containing_service.full_name}/{name}"
        stub = getattr(self._channel, kind)(path, request_class.SerializeToString, response_class.FromString)
        call = partial(stub, metadata=self._metadata, timeout=PATIENCE)
        return partial(Process, call) if method.client_streaming else lambda **fields: call(request_class(**fields))


class Process:
    """A ProcessJobs stream."""

    def __init__(self, call):
        self._requests = SimpleQueue()
        self.responses = call(iter(self._requests.get, None))

    def __iter__(self):
        return self.responses

    def send(self, **request):
        self._requests.put(messages.ProcessRequest(**request))

    def close(self):
        self._requests.put(None)

    def take(self, count):
        return [next(self.responses) for _ in range(count)]

    def jobs(self, count):
        responses = self.take(count)
        assert [each.WhichOneof("response") for each in responses] == ["job"] * count
        return [each.job for each in responses]


def lease_of(job):
    return {"job_id": job.id, "lease_id": job.lease_id}


def refusal(call, *arguments, **fields):
    """The name of the status that a call ends with, and its message."""
    with pytest.raises(grpc.RpcError) as error:
        list(call(*arguments, **fields))
    return error.value.code().name, error.value.details()
