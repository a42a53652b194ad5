"""A long body with very many values is read in pieces, and comes out the same."""

import json
import tracemalloc

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tickwheel.errors import InvalidInput, TooLarge
from tickwheel.internal.model.settings import Settings
from tickwheel_planner.api import bodies

VALUES = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text('a"\\,]}é日', max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text("a{", max_size=2), inner, max_size=2),
    max_leaves=3,
)
TINY = Settings(max_payload_bytes=50)


@pytest.fixture(scope="module")
def _small_limits():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bodies, "MEDIUM_BYTES", 0)
        patch.setattr(bodies, "_MOST_VALUES", 0)
        yield


@pytest.mark.usefixtures("_small_limits")
@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(VALUES, min_size=1, max_size=5), st.booleans())
@example([1.5e300, 0.25], True)
@example([1.5e300, 1.25, 7], True)
async def test_pieces_give_what_one_parse_gives(values, is_ascii):
    body = {"queue_name": "日", "jobs": values * 200, "schedules": [], "dry_run": True}
    read = await bodies.parse_body(json.dumps(body, ensure_ascii=is_ascii).encode(), TINY)

    assert isinstance(read["jobs"][0], bodies.Unparsed)
    assert read | {"jobs": list(bodies.each_parsed(read["jobs"]))} == body


@pytest.mark.usefixtures("_small_limits")
@pytest.mark.parametrize("end", ["", "1", "1]", "]}", "1 2]}", "1]} 1", '1],"a"}', "1],}", "1],2:3}", '"a]}'])
async def test_broken_json_is_refused(end):
    with pytest.raises(InvalidInput, match="not valid JSON"):
        await bodies.parse_body(b'{"jobs":[' + b"1," * 400 + end.encode(), TINY)


@pytest.mark.parametrize(
    ("start", "error", "words"),
    [
        (b'{"payload":[', TooLarge, "TICKWHEEL_MAX_PAYLOAD_BYTES"),
        (b'{"jobs":[{"payload":[', TooLarge, "TICKWHEEL_MAX_PAYLOAD_BYTES"),
        (b'{"jobs":[', InvalidInput, "at most 10000"),
        (b"[", InvalidInput, "JSON object"),
    ],
)
async def test_millions_of_values_are_refused_without_being_built(start, error, words):
    raw = start + b"{}," * 5_000_000
    tracemalloc.start()
    try:
        with pytest.raises(error, match=words):
            await bodies.parse_body(raw, Settings(max_payload_bytes=1000))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2 * len(raw)
