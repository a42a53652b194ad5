"""A model or dataclass arrives with equal values, or is refused."""

import dataclasses
import threading
from collections import deque
from datetime import date, datetime
from decimal import Decimal
from typing import Any, Generic, TypeVar
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest
from pydantic import (
    BaseModel,
    Field,
    RootModel,
    SecretBytes,
    SecretStr,
    computed_field,
    create_model,
    field_serializer,
    model_serializer,
)

from tickwheel import Abort, App, InvalidInput, Job
from tickwheel.testing import LocalJob


def model(kind, value, field=...):
    return create_model("Order", part=(kind, field)).model_validate({"part": value}, by_name=True)


def data(kind, value, name="part"):
    return dataclasses.make_dataclass("Order", [(name, kind)])(value)


class Card(BaseModel):
    number: str

    @computed_field
    def ending(self) -> str:
        return self.number[-4:]


class GiftCard(Card):
    balance: int


class Revealed(BaseModel):
    token: SecretStr

    @field_serializer("token")
    def reveal(self, token):
        return token.get_secret_value()


class Wrapped(BaseModel):
    token: SecretStr

    @model_serializer(mode="wrap")
    def with_version(self, dump):
        return dump(self) | {"version": 1}


Content = TypeVar("Content")


class Box(BaseModel, Generic[Content]):
    content: Content


@dataclasses.dataclass
class Locked:
    cents: int
    _lock: object = dataclasses.field(default_factory=threading.Lock, compare=False)


EQUAL = {
    "dataclass with a private field": Locked(990),
    "decimal": model(Decimal, Decimal("0.10")),
    "uuid and date": model(dict[UUID, date], {UUID(int=1): date(2027, 1, 4)}),
    "set": model(set[int], {1, 2}),
    "alias": model(int, 1, Field(alias="Part")),
    "nested and computed": model(list[Card], [Card(number="12345")]),
    "excluded default": model(int, 0, Field(0, exclude=True)),
    "secret with a serializer": Revealed(token="hunter2"),
    "root": RootModel[list[int]]([1]),
    "dataclass": data(Decimal, Decimal("9.90")),
    "dataclass with an underscore": data(int, 7, "_cents"),
    "model in a dataclass": data(Card, Card(number="12345")),
}
HIDDEN = {
    "secret": (model(SecretStr, "hunter2"), r"Order\.part is a secret"),
    "secret bytes": (model(SecretBytes, b"hunter2"), "is a secret"),
    "secret in a list": (model(list[SecretStr], ["hunter2"]), r"Order\.part\[0\] is a secret"),
    "untyped secret": (model(Any, {"a": SecretStr("hunter2")}), "is a secret"),
    "secret root": (RootModel[SecretStr]("hunter2"), "is a secret"),
    "secret in a dataclass": (data(SecretStr, SecretStr("hunter2")), "is a secret"),
    "secret in a deque": (model(deque[SecretStr], ["hunter2"]), "is a secret"),
    "secret under a model serializer": (Wrapped(token="hunter2"), "is a secret"),
    "infinity in a set": (model(set[float], {float("inf")}), "infinity"),
    "excluded": (model(int, 5, Field(0, exclude=True)), r"Order\.part would be left out"),
    "subclass": (model(Card, GiftCard(number="1", balance=5)), r"Order\.part\.balance would be left out"),
    "nan in a model": (model(float, float("nan")), "NaN"),
    "nan in a dataclass": (data(float, float("nan")), "NaN"),
}
# Their JSON has every value, so they will do as results, which nobody validates.
CHANGED = {
    "serialization alias": model(int, 5, Field(0, serialization_alias="Part")),
    "untyped decimal": model(Any, Decimal("0.10")),
    "ambiguous union": model(str | date, date(2027, 1, 4)),
    "dataclass of another type": data(float, Decimal("0.10")),
}


def job_of(function, payload=None):
    app = App()
    app.handler("job")(function)
    return LocalJob(app, "job", payload)


def as_received(value):
    received = []

    def handler(job: Job[type(value)]):
        received.append(job.payload)

    job_of(handler, value).run()
    return received[0]


@pytest.mark.parametrize("value", EQUAL.values(), ids=EQUAL)
def test_a_payload_arrives_equal_and_is_taken_as_a_result(value):
    assert as_received(value) == value
    assert job_of(lambda job: value).run() == job_of(lambda job: job.payload, value).run()


def test_a_generic_model_is_read_as_the_handler_declares():
    def handler(job: Job[Box[Card]]):
        return job.payload.content.ending

    assert job_of(handler, Box(content=Card(number="12345"))).run() == "2345"


def test_a_time_in_the_hour_that_daylight_saving_repeats_keeps_its_instant():
    second = datetime(2027, 11, 7, 1, 30, fold=1, tzinfo=ZoneInfo("America/New_York"))

    assert as_received(model(datetime, second)).part.timestamp() == second.timestamp()


@pytest.mark.parametrize(("value", "why"), HIDDEN.values(), ids=HIDDEN)
def test_a_value_that_would_be_hidden_is_refused_as_a_payload_a_result_and_a_step(value, why):
    with pytest.raises(InvalidInput, match=why) as refusal:
        job_of(lambda job: None, {"orders": [value]})
    assert "hunter2" not in str(refusal.value)
    with pytest.raises(Abort, match=why):
        job_of(lambda job: value).run()
    with pytest.raises(Abort, match=why):
        job_of(lambda job: job.step("charge", lambda: value)).run()


@pytest.mark.parametrize("value", CHANGED.values(), ids=CHANGED)
def test_a_payload_that_would_be_read_back_as_another_value_is_refused(value):
    with pytest.raises(InvalidInput, match=r"Order\.part would be read back as another value"):
        as_received(value)
    assert len(job_of(lambda job: value).run()) == 1
