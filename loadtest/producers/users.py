"""The two kinds of producer. The Locust files give them their tasks."""

import os
import time
from functools import cache
from typing import Any

import confluent_kafka
import gevent
import orjson
from locust import FastHttpUser, User

from loadtest.producers.lateness import excuse
from tickwheel.internal.model.topic_names import intake_topic

Jobs = list[dict[str, Any]]


class Producer(User):
    abstract = True
    via: str

    def send(self, name: str, jobs: Jobs) -> None:
        """Submit the jobs, and report that as one request of this name."""
        try:
            self._send(name, jobs)
        except gevent.GreenletExit:
            # Even with a stop timeout, Locust kills a user that wakes just as the run ends.
            excuse(jobs)
            raise

    def _send(self, name: str, jobs: Jobs) -> None:
        raise NotImplementedError


class HttpProducer(FastHttpUser, Producer):
    abstract = True
    host = "http://127.0.0.1:8080"
    via = "HTTP"

    def _send(self, name: str, jobs: Jobs) -> None:
        path, body = ("/jobs", jobs[0]) if len(jobs) == 1 else ("/jobs/bulk", {"jobs": jobs})
        headers = {"Authorization": f"Bearer {os.environ['TICKWHEEL_ADMIN_KEY']}", "Content-Type": "application/json"}
        with self.client.post(
            f"/api/v1{path}", data=orjson.dumps(body), headers=headers, name=name, catch_response=True
        ) as reply:
            # A bulk is answered with 200 even if some of its jobs are refused.
            if reply.status_code == 200 and (refused := reply.json().get("failed")):
                reply.failure(refused[0]["error"])


class KafkaProducer(Producer):
    abstract = True
    via = "Kafka"

    def _send(self, name: str, jobs: Jobs) -> None:
        """A request's time is until Kafka has acknowledged all its records."""
        topic = intake_topic(os.environ.get("TICKWHEEL_NAMESPACE", "tickwheel"))
        reports: list[confluent_kafka.KafkaError | None] = []
        began = time.perf_counter()
        for job in jobs:
            record = orjson.dumps({"job": job})
            _producer().produce(topic, record, job.get("key"), on_delivery=lambda error, _: reports.append(error))
        while len(reports) < len(jobs):
            # A blocking poll would stall every user.
            gevent.sleep(0.001)
            _producer().poll(0)
        failure = next((error for error in reports if error is not None), None)
        self.environment.events.request.fire(
            request_type="PRODUCE",
            name=name,
            response_time=round((time.perf_counter() - began) * 1000),
            response_length=0,
            exception=None if failure is None else RuntimeError(failure.str()),
        )


@cache
def _producer() -> confluent_kafka.Producer:
    bootstrap = os.environ.get("TICKWHEEL_KAFKA_BOOTSTRAP", "127.0.0.1:9092")
    return confluent_kafka.Producer(
        {"bootstrap.servers": bootstrap, "enable.idempotence": True, "linger.ms": 1, "message.timeout.ms": 10_000}
    )
