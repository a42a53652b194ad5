"""The command behind `make bench-workers`."""

import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import click

from loadtest.harness.cluster import Tickwheel, jobs, kafka_broker
from loadtest.harness.output import new_folder, verdict
from loadtest.harness.recorder import PAD
from loadtest.harness.starts import sleep_until
from loadtest.harness.system import Load
from tickwheel_cli.local import free_port

# Each of these serves the queue of its own name.
_GRPC, _HTTP = ("grpc", "grpc-batches"), ("http-batches", "http-loops")
_EXECUTOR = "default"
_TARGET_RATIO, _TARGET_MS = 3, 5


class _WithWorkers(Tickwheel):
    # Jobs are submitted to this queue.
    queue = _EXECUTOR

    def submit(self, load: Load, numbers: range, first_ms: int) -> None:
        self.client.submit_many(jobs(load, numbers, first_ms, queue_name=self.queue))

    def submit_singly(self, numbers: range, gap_ms: float) -> None:
        began = time.time()
        for index, n in enumerate(numbers):
            sleep_until(began + index * gap_ms / 1000)
            self.client.submit("noop", {"n": n, "due": time.time(), "pad": PAD}, queue_name=self.queue)

    def _launch(self, name: str, role: str, *arguments: str) -> str:
        if role == "planner":
            self._grpc_port = free_port()
            arguments = (*arguments, "--grpc-port", str(self._grpc_port))
        return super()._launch(name, role, *arguments)

    def _start(self) -> None:
        super()._start()
        for way in (*_GRPC, *_HTTP):
            self.http.put(f"/queues/{way}/config", json={}).raise_for_status()
            address = f"127.0.0.1:{self._grpc_port}" if way in _GRPC else self.url.removeprefix("http://")
            self._spawn(
                way, ["node", Path(__file__).with_name("worker.mjs"), way, address, way, str(self._concurrency)]
            )


def _in_turns(system: _WithWorkers, queues: tuple[str, ...], runs: int) -> Iterator[str]:
    for run in range(runs):
        for place in range(len(queues)):
            system.queue = queues[(run + place) % len(queues)]
            yield system.queue


def _spread(values: list[float], form: str) -> str:
    return f"{median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def _measure(system: _WithWorkers, scale: float, runs: int) -> Iterator[str]:
    count, rates, waits = round(20_000 * scale), defaultdict(list), defaultdict(list)
    cpu = defaultdict(list)
    for _ in _in_turns(system, (_EXECUTOR, *_GRPC, *_HTTP), 1):
        system.warm_up(count // 4)
    for way in _in_turns(system, (*_GRPC, *_HTTP), runs):
        run = system.run(Load(count, type="counted"))
        rates[way].append(run.timings.starts_per_second)
        cpu[way].append(run.running_us)
    for way, its_rates in rates.items():
        yield f"{way}: {_spread(its_rates, ',.0f')} jobs completed a second"
        costs = (f"{name} {median(each[name] for each in cpu[way]):,.0f}" for name in ("planner", "redis", way))
        yield f"  CPU for a job, in microseconds: {', '.join(costs)}"
    for way in _GRPC:
        ratio = median(rates[way]) / max(median(rates[each]) for each in _HTTP)
        yield f"{way} over the faster HTTP: {ratio:.2f}; target {_TARGET_RATIO}: {verdict(ratio >= _TARGET_RATIO)}"

    for way in _in_turns(system, (*_GRPC, _EXECUTOR), runs):
        waits[way].append(system.run_now(Load(max(50, round(300 * scale)), per_second=100)).percentile(0.5))
    yield f"executor: {_spread(waits[_EXECUTOR], '.1f')} ms from submit to start"
    for way in _GRPC:
        gap = median(waits[way]) - median(waits[_EXECUTOR])
        yield f"{way}: {_spread(waits[way], '.1f')} ms, {gap:+.1f}; target +{_TARGET_MS}: {verdict(gap <= _TARGET_MS)}"


@click.command()
@click.option("--scale", type=click.FloatRange(0.01, 1), default=1.0, help="Shrink the work, for a trial.")
@click.option("--runs", type=click.IntRange(1, 20), default=3, show_default=True)
@click.option("--concurrency", type=click.IntRange(1, 1000), default=100, show_default=True, help="Of every worker.")
def compare_workers(scale: float, runs: int, concurrency: int) -> None:
    """Time one worker over a gRPC stream and over HTTP, and its starts beside an executor's."""
    path = new_folder("workers") / "results.txt"
    if scale < 1:
        click.echo(f"A trial at {scale:g} of full size: these figures say nothing about the targets.")
    with (
        path.open("w") as saved,
        kafka_broker(scale if scale == 1 else 0) as kafka,
        _WithWorkers(concurrency, kafka) as system,
    ):
        for line in _measure(system, scale, runs):
            click.echo(line)
            click.echo(line, saved)
    click.echo(f"Saved in {path}", err=True)


if __name__ == "__main__":
    compare_workers()
