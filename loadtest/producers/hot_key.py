"""A hot key: every producer's jobs are on one `ordered` key, and each one's must start in the order it sent them."""

from locust import constant_throughput, task

from loadtest.producers.lateness import new_job
from loadtest.producers.users import HttpProducer, KafkaProducer, Producer


class HotKey(Producer):
    abstract = True
    wait_time = constant_throughput(10)

    @task
    def on_the_key(self) -> None:
        name = f"{self.via}: hot key"
        self.send(name, [new_job(name, line=self, key="hot", overlap="ordered")])


class HttpHotKey(HttpProducer, HotKey):
    pass


class KafkaHotKey(KafkaProducer, HotKey):
    pass
