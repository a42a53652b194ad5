"""Copying refused intake records to the rejected topic."""

import asyncio
import logging
from contextlib import suppress

from confluent_kafka import Message

from tickwheel.errors import TickwheelError, Unavailable
from tickwheel.internal.kafka.producer import ConfirmingProducer
from tickwheel.internal.kafka.topics import EVENTS_RETENTION_MS, Refused, TooLargeForTopic
from tickwheel.internal.model.topic_names import rejected_topic
from tickwheel.internal.runtime.health import Health
from tickwheel.internal.runtime.loops import Complaints
from tickwheel_planner import metrics

log = logging.getLogger(__name__)

# A copy is cut to each of these sizes in turn, until the topic takes it.
_COPY_BYTES = (1_000_000, 50_000, 500, 0)


class Rejections:
    """A topic that refuses a copy holds up nothing. The original stays in the intake, and the log says where."""

    def __init__(self, namespace: str, producer: ConfirmingProducer, health: Health) -> None:
        self._topic = rejected_topic(namespace)
        self._producer = producer
        self._health = health
        self._complaints = Complaints("keeping rejected records")
        self._is_missing = False

    async def prepare(self) -> None:
        with suppress(Unavailable):  # reading the intake reports an outage
            try:
                await self._producer.prepare(self._topic, EVENTS_RETENTION_MS)
            except Refused as error:
                self._is_missing = True
                self._show(error)
            else:
                if self._is_missing:
                    self._is_missing = False
                    self._show(None)

    async def reject(self, refused: list[tuple[Message, TickwheelError]]) -> None:
        """Raise `Unavailable` if Kafka is away."""
        failures = await asyncio.gather(*(self._copy(message, why, _COPY_BYTES[0]) for message, why in refused))
        for (message, why), failure in zip(refused, failures, strict=True):
            # Kafka judges the size of a whole batch, so each record is tried alone before it is cut.
            if failure and not await self._copy_alone(message, why):
                log.error("rejected the intake record %s, and could keep no copy: %s", _source(message), why)
                metrics.INTAKE_UNCOPIED.inc()
            else:
                log.warning("rejected the intake record %s: %s", _source(message), why)
            metrics.INTAKE_REJECTED.inc()
        if refused and not any(failures):
            self._show(None)

    async def _copy_alone(self, message: Message, why: TickwheelError) -> bool:
        for size in _COPY_BYTES:
            if (failure := await self._copy(message, why, size)) is None:
                return True
            self._show(failure)
            if not isinstance(failure, TooLargeForTopic):
                break
        return False

    async def _copy(self, message: Message, why: TickwheelError, size: int) -> Refused | None:
        value, reason = message.value() or b"", str(why)[: 2000 if size else 100]
        headers = [("error", reason.encode(errors="replace")), ("source", _source(message).encode())]
        if len(value) > size:
            headers.append(("truncated_from", str(len(value)).encode()))
        record = (message.key() or b"")[: min(size, 1000)] or None, value[:size]
        try:
            await self._producer.send(self._topic, EVENTS_RETENTION_MS, [record], headers)
        except Refused as error:
            return error
        return None

    def _show(self, fault: Refused | None) -> None:
        self._health.warn("rejected topic", str(fault) if fault else None)
        metrics.REJECTED_TOPIC_REFUSING.set(fault is not None)
        if fault:
            self._complaints.note(fault)
        else:
            self._complaints.clear()


def _source(message: Message) -> str:
    return f"{message.topic()}[{message.partition()}]@{message.offset()}"
