"""`KafkaPublisher`: jobs and schedules sent through Kafka, with no planner on the way in."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self, Unpack

import orjson
from pydantic import TypeAdapter, ValidationError

from tickwheel.client.fields import Delay, JobFields, ScheduleFields, encode_job, encode_schedule
from tickwheel.client.kafka_sender import KafkaSender, Record
from tickwheel.client.typed import HandlerOf, Payload
from tickwheel.errors import InvalidInput, SetupError
from tickwheel.internal.model.fields import DEFAULT_TENANT, Name, TenantName
from tickwheel.internal.model.job_body import encode_body
from tickwheel.internal.model.job_spec import validate_job
from tickwheel.internal.model.problems import explain_errors
from tickwheel.internal.model.queue_ids import queue_id_of
from tickwheel.internal.model.topic_names import intake_topic, jobs_topic
from tickwheel.internal.runtime.discovery import refuse_inside_local_job
from tickwheel.internal.runtime.environment import load_settings
from tickwheel.internal.timing.schedule_spec import encode_spec, validate_schedule

_NAME: TypeAdapter[str] = TypeAdapter(Name)
_TENANT: TypeAdapter[str] = TypeAdapter(TenantName)


class KafkaPublisher:
    """Checks jobs and schedules as the planner would, and writes them to the intake topic.

    A call returns once Kafka has the record, so it gives no id. What only the planner can refuse, such as an unknown
    tenant, goes to the rejected topic.
    """

    def __init__(
        self,
        bootstrap: str | None = None,
        *,
        config: Mapping[str, Any] | None = None,
        namespace: str | None = None,
        tenant: str = DEFAULT_TENANT,
        timeout: float = 30,
    ) -> None:
        """What is not given comes from the environment, else from the running `tickwheel up`.

        `config` holds TLS and SASL properties under librdkafka's names. `timeout` is the seconds to wait for Kafka.
        """
        settings = load_settings()
        self._settings = settings = replace(
            settings,
            kafka_bootstrap=bootstrap or settings.kafka_bootstrap,
            kafka_config=settings.kafka_config if config is None else config,
            namespace=namespace or settings.namespace,
        )
        if not settings.kafka_bootstrap:
            raise SetupError("no Kafka was found: start one with `tickwheel up`, or set TICKWHEEL_KAFKA_BOOTSTRAP")
        if not 0 < timeout < math.inf:
            raise InvalidInput("timeout must be above 0 seconds")
        self._was_named = bool(bootstrap or os.environ.get("TICKWHEEL_KAFKA_BOOTSTRAP", "").strip())
        self._tenant = _checked(_TENANT, "tenant", tenant)
        self._sender = KafkaSender(settings, intake_topic(settings.namespace), timeout)

    async def submit(
        self,
        type: str | HandlerOf[Payload],
        payload: Payload | None = None,
        *,
        delay: Delay | None = None,
        **fields: Unpack[JobFields],
    ) -> None:
        """Publish a job. Give it an `idempotency_key` if you mean to send it again after an `Unavailable`."""
        await self._sender.send([self._job_record({"type": type, "payload": payload, "delay": delay, **fields})])

    async def submit_many(self, jobs: Iterable[Mapping[str, Any]], *, delay: Delay | None = None) -> None:
        """Publish jobs, each a dict of `submit`'s arguments. If one is invalid, none is sent."""
        records = []
        for index, job in enumerate(jobs):
            try:
                records.append(self._job_record(job, delay))
            except InvalidInput as error:
                raise type(error)(f"job {index}: {error}; nothing was sent", details=error.details) from None
        await self._sender.send(records)

    async def put_schedule(self, name: str, **fields: Unpack[ScheduleFields]) -> None:
        """Publish a schedule, to be created or to replace the one of this name."""
        encoded = encode_schedule({"name": name, **fields})
        spec = validate_schedule(orjson.loads(encoded))
        encode_spec(spec, self._settings)
        jobs_topic(self._settings.namespace, queue_id_of(self._tenant, spec.queue_name))
        await self._sender.send([self._record("schedule", encoded, name)])

    async def delete_schedule(self, name: str) -> None:
        """Publish the deletion of a schedule."""
        await self._sender.send([self._record("delete_schedule", orjson.dumps(_checked(_NAME, "name", name)), name)])

    async def close(self) -> None:
        await self._sender.close()

    async def __aenter__(self) -> Self:
        await self._sender.connect()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _job_record(self, job: Mapping[str, Any], delay: Delay | None = None) -> Record:
        # What is checked is the JSON that the planner will read, not the Python that it was made from.
        encoded = encode_job(job, delay)
        spec = validate_job(orjson.loads(encoded))
        queue_name, _, _ = encode_body(spec, self._settings)
        jobs_topic(self._settings.namespace, queue_id_of(self._tenant, queue_name))
        return self._record("job", encoded, spec.get("key"))

    def _record(self, kind: str, encoded: bytes, ordered_by: str | None) -> Record:
        """Records with one key share a partition, so they are applied in the order in which they were sent."""
        if not self._was_named:
            refuse_inside_local_job("TICKWHEEL_KAFKA_BOOTSTRAP")
        key = None if ordered_by is None else f"{self._tenant}/{ordered_by}".encode()
        return Record(key, orjson.dumps({"tenant": self._tenant, kind: orjson.Fragment(encoded)}))


def _checked(kind: TypeAdapter[str], field: str, value: str) -> str:
    try:
        return kind.validate_python(value)
    except ValidationError as error:
        raise InvalidInput(f"{field}: {explain_errors(error)[0].message}") from None
