"""An idempotent aiokafka producer with deadlines. Without them, it would wait for a lost broker for ever."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError, TopicAuthorizationFailedError, UnknownTopicOrPartitionError
from aiokafka.protocol.metadata import MetadataRequest

from tickwheel.client.kafka_security import security_options
from tickwheel.client.per_loop import PerLoop
from tickwheel.errors import Forbidden, SetupError, TickwheelError, Unavailable
from tickwheel.internal.kafka.config import largest_record, without_secrets
from tickwheel.internal.model.settings import Settings

# The deadline is for this many records, so that it bounds a stall and not the size of a call.
_RECORDS_PER_DEADLINE = 2000


class Record(NamedTuple):
    key: bytes | None
    value: bytes


class _Link:
    """One event loop's producer."""

    def __init__(self, timeout: float) -> None:
        self.producer: Any = None
        self.connecting = asyncio.Lock()
        self._timeout = timeout

    async def close(self) -> None:
        async with self.connecting:
            producer, self.producer = self.producer, None
            if producer is None:
                return
            try:
                # There is no flush if the task that sends records has ended, as it has when `asyncio.run` is finishing.
                if not _has_died(producer):
                    with suppress(TimeoutError):
                        await asyncio.wait_for(producer.flush(), self._timeout)
            finally:
                await _abandon(producer, self._timeout)


class KafkaSender:
    def __init__(self, settings: Settings, topic: str, timeout: float) -> None:
        self._settings = settings
        self._topic = topic
        self._timeout = timeout
        self._security = security_options(settings.kafka_config)
        self._links: PerLoop[_Link] = PerLoop()
        self._closed = False

    async def connect(self) -> Any:
        """Return the running loop's producer."""
        try:
            async with asyncio.timeout(self._timeout):
                return await self._connected()
        except (KafkaError, TimeoutError) as error:
            raise self._explained(error, "") from None

    async def send(self, records: Sequence[Record]) -> None:
        """Return once Kafka has every record."""
        producer = await self.connect()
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
        await self._links.close()

    async def _connected(self) -> Any:
        link = await self._links.get(lambda: _Link(self._timeout))
        async with link.connecting:
            if self._closed:
                raise SetupError("this publisher has been closed; make a new one")
            if link.producer is not None and _has_died(link.producer):
                dead, link.producer = link.producer, None
                await _abandon(dead, self._timeout)
            if link.producer is None:
                link.producer = await self._start()
            return link.producer

    async def _start(self) -> Any:
        producer = AIOKafkaProducer(
            bootstrap_servers=self._settings.kafka_bootstrap.replace(" ", ""),
            client_id=str(self._settings.kafka_config.get("client.id", "tickwheel-publisher")),
            enable_idempotence=True,
            # This is how soon added partitions are used.
            metadata_max_age_ms=10_000,
            max_batch_size=256 * 1024,
            max_request_size=largest_record(self._settings),
            # This is shorter than our own deadline, so that aiokafka has the time to name the cause.
            request_timeout_ms=max(1, int(self._timeout * 500)),
            **self._security,
        )
        try:
            await producer.start()
            await self._wait_for_topic(producer)
            await producer.partitions_for(self._topic)
        except BaseException as error:
            await _abandon(producer, self._timeout)
            if type(error).__module__.startswith("gssapi"):
                raise SetupError(f"Kerberos cannot log in to Kafka; get a ticket with `kinit`: {error}") from None
            raise
        return producer

    async def _wait_for_topic(self, producer: Any) -> None:
        """Ask without making the topic. aiokafka's own request has a stock broker make it, and nobody would read it."""
        request = MetadataRequest([self._topic], allow_auto_topic_creation=False)
        give_up_at = time.monotonic() + self._timeout / 2
        while True:
            failure: KafkaError = UnknownTopicOrPartitionError()
            try:
                reply = await producer.client.send(producer.client.get_random_node(), request)
                if reply.topics[0][0] != UnknownTopicOrPartitionError.errno:
                    return
            except KafkaError as error:  # another broker may answer
                failure = error
            # A planner that is starting may be about to make it.
            if time.monotonic() > give_up_at:
                raise failure
            await asyncio.sleep(0.1)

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


async def _abandon(producer: Any, timeout: float) -> None:
    # aiokafka has no public way to stop without flushing, and its flush has no end while the broker is away.
    if (sending := producer._sender.sender_task) is not None:
        while not sending.done():
            sending.cancel()
            await asyncio.wait([sending], timeout=timeout)
    producer._closed = True
    await producer.client.close()


def _has_died(producer: Any) -> bool:
    """After a fatal error, such as a gap in its sequence numbers, an idempotent producer can send no more."""
    return bool(producer._sender.sender_task.done())
