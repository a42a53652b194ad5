"""An idempotent aiokafka producer with deadlines. Left to itself, it would wait for a lost broker for ever."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError, TopicAuthorizationFailedError, UnknownTopicOrPartitionError

from tickwheel.client.kafka_security import security_options
from tickwheel.errors import Forbidden, SetupError, TickwheelError, Unavailable
from tickwheel.kafka.config import largest_record, without_secrets
from tickwheel.settings import Settings

# The deadline is for this many records, so that it bounds a stall and not the size of a call.
_RECORDS_PER_DEADLINE = 2000


class Record(NamedTuple):
    key: bytes | None
    value: bytes


class KafkaSender:
    def __init__(self, settings: Settings, topic: str, timeout: float) -> None:
        self._settings = settings
        self._topic = topic
        self._timeout = timeout
        self._security = security_options(settings.kafka_config)
        self._producer: Any = None
        self._connecting = asyncio.Lock()
        self._closed = False

    async def connect(self) -> None:
        try:
            async with asyncio.timeout(self._timeout):
                await self._connected()
        except (KafkaError, TimeoutError) as error:
            raise self._explained(error, "") from None

    async def send(self, records: Sequence[Record]) -> None:
        """Return once Kafka has every record."""
        await self.connect()
        producer = self._producer
        for start in range(0, len(records), _RECORDS_PER_DEADLINE):
            receipts = []
            try:
                async with asyncio.timeout(self._timeout):
                    for key, value in records[start : start + _RECORDS_PER_DEADLINE]:
                        receipts.append(await producer.send(self._topic, value, key))
                    await asyncio.gather(*receipts)
            except (KafkaError, TimeoutError) as error:
                confirmed = f"the first {start:,} records are stored, and the rest" if start else "what was sent"
                raise self._explained(error, f"; {confirmed} may or may not arrive") from None
            finally:
                for receipt in receipts:
                    receipt.cancel()

    async def close(self) -> None:
        self._closed = True
        async with self._connecting:
            producer, self._producer = self._producer, None
        if producer is not None:
            with suppress(TimeoutError):
                await asyncio.wait_for(producer.flush(), self._timeout)
            await self._abandon(producer)

    async def _connected(self) -> None:
        async with self._connecting:
            if self._closed:
                raise SetupError("this publisher has been closed; make a new one")
            if self._producer is not None and _has_died(self._producer):
                dead, self._producer = self._producer, None
                await self._abandon(dead)
            if self._producer is None:
                self._producer = await self._start()

    async def _start(self) -> Any:
        producer = AIOKafkaProducer(
            bootstrap_servers=self._settings.kafka_bootstrap.replace(" ", ""),
            client_id=str(self._settings.kafka_config.get("client.id", "tickwheel-publisher")),
            enable_idempotence=True,
            max_batch_size=256 * 1024,
            max_request_size=largest_record(self._settings),
            # Under our own deadline, so that aiokafka has the time to name the cause.
            request_timeout_ms=max(1, int(self._timeout * 500)),
            **self._security,
        )
        try:
            await producer.start()
            await producer.partitions_for(self._topic)
        except BaseException:
            await self._abandon(producer)
            raise
        return producer

    async def _abandon(self, producer: Any) -> None:
        # aiokafka has no public way to stop without flushing, and its flush has no end while the broker is away.
        if (sending := producer._sender.sender_task) is not None:
            while not sending.done():
                sending.cancel()
                await asyncio.wait([sending], timeout=self._timeout)
        producer._closed = True
        await producer.client.close()

    def _explained(self, error: Exception, aftermath: str) -> TickwheelError:
        where = f"Kafka at {self._settings.kafka_bootstrap}"
        if isinstance(error, TopicAuthorizationFailedError):
            return Forbidden(f"{where} does not let this user write to {self._topic}")
        if isinstance(error, UnknownTopicOrPartitionError):
            return Unavailable(f"{where} has no topic {self._topic}; start a planner, or check the namespace")
        if isinstance(error, TimeoutError):
            return Unavailable(f"{where} did not answer within {self._timeout:g} s{aftermath}")
        # A refused login or certificate looks to aiokafka like a broker that is away.
        hint = aftermath or "; check the address and the TLS and SASL settings"
        return Unavailable(f"{where} failed: {without_secrets(str(error), self._settings)}{hint}")


def _has_died(producer: Any) -> bool:
    """After a fatal error, such as a gap in its sequence numbers, an idempotent producer can send no more."""
    return bool(producer._sender.sender_task.done())
