"""A herd: through each minute, producers pile up jobs for the top of the next."""

import math
import time

from locust import constant_pacing, task

from loadtest.producers.lateness import new_job
from loadtest.producers.users import HttpProducer, KafkaProducer, Producer

_JOBS_A_SECOND = 200
# A job is stored at least this long before its minute, so that its lateness is not the submit's.
_LEAD_SECONDS = 2


class Herd(Producer):
    abstract = True
    wait_time = constant_pacing(1)

    def on_start(self) -> None:
        self._run_ends = time.time() + (self.environment.parsed_options.run_time or math.inf)

    @task
    def for_the_next_minute(self) -> None:
        top = math.ceil((time.time() + _LEAD_SECONDS) / 60) * 60
        if top < self._run_ends:
            name = f"{self.via}: herd"
            self.send(name, [new_job(name, top) for _ in range(_JOBS_A_SECOND)])


class HttpHerd(HttpProducer, Herd):
    pass


class KafkaHerd(KafkaProducer, Herd):
    pass
