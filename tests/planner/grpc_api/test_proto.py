"""The .proto, what is made from it, and JSON in its Structs."""

import orjson
from hypothesis import example, given, settings
from hypothesis import strategies as st
from spooled.grpc.stubs import spooled_pb2

from tests.harness.compile_proto import FOLDER, GENERATED, compile_into
from tests.planner.api.team import nested
from tickwheel_planner.grpc_api import messages
from tickwheel_planner.grpc_api.structs import read_struct, write_struct


def test_the_generated_files_match_the_proto(tmp_path):
    compile_into(tmp_path)

    for name in GENERATED:
        assert (tmp_path / name).read_bytes() == (FOLDER / name).read_bytes(), f"{name} is outdated; run `make proto`"


def wire_form(file):
    def name_of(type):
        return type and type.full_name

    fields = {
        (each.full_name, each.number, each.type, each.is_repeated, name_of(each.message_type or each.enum_type))
        for outer in file.message_types_by_name.values()
        for message in (outer, *outer.nested_types)
        for each in message.fields
        if each.number < 100
    }
    methods = {
        (
            each.full_name,
            name_of(each.input_type),
            name_of(each.output_type),
            each.client_streaming,
            each.server_streaming,
        )
        for service in file.services_by_name.values()
        for each in service.methods
    }
    return (
        fields,
        methods,
        {each.name: each.number for enum in file.enum_types_by_name.values() for each in enum.values},
    )


def test_it_is_the_same_on_the_wire_as_spooleds():
    assert wire_form(messages.DESCRIPTOR) == wire_form(spooled_pb2.DESCRIPTOR)


names = st.sampled_from(["", "a", "Zoë", "\0"])
scalars = (
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats(allow_nan=False, allow_infinity=False) | names
)
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(names, inner), max_leaves=8)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(values | st.dictionaries(st.just("a"), values))
@example({"a": 2**53 + 1, "b": [[], {}, None]})
@example({"a": orjson.loads(nested(63))})
@example(orjson.loads('{"a":' * 64 + "1" + "}" * 64))
def test_any_payload_arrives_exactly_in_a_message_that_can_be_parsed(payload):
    sent = messages.ProcessResponse()
    sent.job.payload_json = write_struct(sent.job.payload, payload)

    job = messages.ProcessResponse.FromString(sent.SerializeToString()).job
    if job.payload_json:
        assert orjson.loads(job.payload_json) == payload
    else:
        assert (read_struct(job.payload, "payload") if job.HasField("payload") else None) == payload
