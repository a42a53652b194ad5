"""A bulk full of mistakes, or a slow preview, must not hold up the planner's other work."""

import asyncio
import difflib
import itertools
import threading
from unittest.mock import AsyncMock, Mock

import pytest

from tickwheel.errors import InvalidInput
from tickwheel.internal.model.job_spec import validate_job
from tickwheel_planner import pace
from tickwheel_planner.admission import Admission
from tickwheel_planner.api import schedules


def test_a_suggestion_is_worked_out_once_and_only_for_the_first_few_fields(monkeypatch):
    monkeypatch.setattr(difflib, "get_close_matches", search := Mock(wraps=difflib.get_close_matches))

    for _ in range(5):
        with pytest.raises(InvalidInput) as raised:
            validate_job({f"queue_name_{number}": 1 for number in range(20)})

    assert raised.value.message.count("unknown field") == 20
    assert raised.value.message.count("did you mean 'queue_name'") == search.call_count == 3


async def test_a_few_slow_jobs_let_other_work_in_between_them(bench, monkeypatch):
    monkeypatch.setattr(pace, "monotonic", itertools.count().__next__)
    order = []

    def jobs():
        for _ in range(3):
            order.append("job")
            asyncio.get_running_loop().call_soon(order.append, "other")
            yield {"unheard_of": 1}

    await Admission(bench.store).prepare("default", jobs())

    assert order == ["job", "other"] * 3


async def test_a_preview_is_worked_out_off_the_event_loop(monkeypatch):
    monkeypatch.setattr(schedules, "coming_runs", lambda *_: threading.current_thread())

    assert await schedules.preview_schedule(Mock(read=AsyncMock())) is not threading.current_thread()
