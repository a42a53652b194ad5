"""Everyday traffic: jobs for now, delayed jobs, jobs on many keys, and small bulks."""

import random
import time

from locust import constant_throughput, task

from loadtest.producers.lateness import new_job
from loadtest.producers.users import HttpProducer, KafkaProducer, Producer


class SteadyMix(Producer):
    abstract = True
    weight = 8
    wait_time = constant_throughput(10)

    @task(5)
    def for_now(self) -> None:
        name = f"{self.via}: for now"
        self.send(name, [new_job(name)])

    @task(3)
    def delayed(self) -> None:
        name = f"{self.via}: delayed"
        self.send(name, [new_job(name, _soon())])

    @task(1)
    def keyed(self) -> None:
        name = f"{self.via}: keyed"
        self.send(name, [new_job(name, key=f"account-{random.randrange(1000)}", overlap="ordered")])

    @task(1)
    def bulk(self) -> None:
        name = f"{self.via}: delayed, 20 at a time"
        self.send(name, [new_job(name, _soon()) for _ in range(20)])


class HttpMix(HttpProducer, SteadyMix):
    pass


class KafkaMix(KafkaProducer, SteadyMix):
    pass


def _soon() -> float:
    return time.time() + random.uniform(1, 5)
