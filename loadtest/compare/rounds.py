"""Giving each system its work in turn, and saving each result as it comes."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import click

from loadtest.compare.results import Outcome, Result, Results
from loadtest.compare.workloads import WORKS
from loadtest.harness.cluster import TICKWHEEL, Tickwheel, kafka_broker
from loadtest.harness.system import System
from loadtest.peers.flow_peer import FlowPeer
from loadtest.peers.peer import Peer
from loadtest.peers.settings import FLOW_PEERS, PEERS, Setup
from tickwheel_cli.local import KafkaCluster

# A peer is not given a steady rate if its burst reached less than this share of it.
_TOO_SLOW_SHARE = 0.7
_ALONE = {name for name, work in WORKS.items() if work.has_new_broker or work.is_done_once}


class Session(NamedTuple):
    """Work that shares one start of a system."""

    system: str
    setup: Setup
    works: list[str]
    has_workflows: bool


def plan_sessions(systems: Sequence[str], works: Sequence[str]) -> list[Session]:
    sessions = []
    for system in systems:
        own = [work for work in WORKS if work in works and (system == TICKWHEEL or system in WORKS[work].peers)]
        starts = [(work, (_setup(system, work), WORKS[work].has_workflows, work in _ALONE and work)) for work in own]
        for (setup, has_workflows, _), group in groupby(starts, key=lambda pair: pair[1]):
            sessions.append(Session(system, setup, [work for work, _ in group], has_workflows))
    # What will be compared runs close together, since the machine's speed drifts.
    return sorted(sessions, key=lambda session: list(WORKS).index(session.works[0]))


def _setup(system: str, work: str) -> Setup:
    if system == TICKWHEEL:
        return Setup({"concurrency": WORKS[work].concurrency})
    return FLOW_PEERS[system].setup_for(work) if WORKS[work].has_workflows else PEERS[system].setup_for(work)


class Rounds:
    def __init__(self, kafka: KafkaCluster | None, scale: float, path: Path) -> None:
        self.results = Results()
        self._kafka = kafka
        self._scale = scale
        self._path = path
        self._stack = ExitStack()
        self._system: System | None = None

    def run_session(self, session: Session, run: int) -> None:
        try:
            for work in (work for work in session.works if run == 1 or not WORKS[work].is_done_once):
                began = time.monotonic()
                outcome = self._too_slow_to_try(session.system, work, run) or self._measure(session, work)
                result = Result(**vars(outcome), work=work, system=session.system, run=run, scale=self._scale)
                self.results.all.append(result)
                self.results.save(self._path)
                click.echo(f"run {run}, {time.monotonic() - began:3.0f} s: {_describe(result)}", err=True)
        finally:
            self._stop()

    def _too_slow_to_try(self, system: str, work: str, run: int) -> Outcome | None:
        rate = WORKS[work].rate
        for burst in self.results.of("burst", system) if rate and system in PEERS else ():
            fastest = burst.figures.get("starts_per_second")
            if burst.run == run and rate and fastest and fastest < rate * _TOO_SLOW_SHARE:
                return Outcome(cut_off=f"not tried, as its burst reached only {fastest:,.0f} a second")
        return None

    def _measure(self, session: Session, work: str) -> Outcome:
        try:
            outcome = WORKS[work].measure(self._started(session), self._scale)
        except Exception as error:  # whatever went wrong, the other runs go on
            if self._system is not None:
                self._system.keep_logs()
            self._stop()
            return Outcome(error=f"{type(error).__name__}: {error}")
        if outcome.cut_off:
            self._stop()  # the system's backlog would otherwise spoil the next work
        return outcome

    def _started(self, session: Session) -> System:
        if self._system is None:
            system: System
            if session.system == TICKWHEEL:
                assert self._kafka is not None
                is_new = WORKS[session.works[0]].has_new_broker
                kafka = self._stack.enter_context(kafka_broker(0)) if is_new else self._kafka
                system = Tickwheel(session.setup.tuning["concurrency"], kafka)
            else:
                system = (FlowPeer if session.has_workflows else Peer)(session.system, session.setup)
            self._system = self._stack.enter_context(system)
            warm_up = system.warm_up_flows if session.has_workflows else system.warm_up
            warm_up(max(100, round(session.setup.warm_up_jobs * self._scale)))
        return self._system

    def _stop(self) -> None:
        self._system = None
        self._stack.close()


def _describe(result: Result) -> str:
    figures = ", ".join(f"{name} {value:,.1f}" for name, value in result.figures.items() if "." not in name)
    failure = result.error and f"FAILED: {result.error}"
    parts = filter(None, [figures, *result.faults, result.cut_off, failure])
    return f"{result.system} {result.work}: {'; '.join(parts)}"
