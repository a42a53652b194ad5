"""A peer under test: its workers, and a submitter that stays up so that no run pays for its start."""

import json
import select
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from loadtest.harness.checks import BrokenRun
from loadtest.harness.output import ROOT
from loadtest.harness.system import Load, System
from loadtest.peers.settings import BULLMQ, PEERS, Setup

_HERE = Path(__file__).parent
_PYTHON = ROOT / ".venv-peers" / "bin" / "python"
_ANSWER_SECONDS = 180


def is_installed(name: str) -> bool:
    return bool(shutil.which("node")) and (_HERE / "node_modules").exists() if name == BULLMQ else _PYTHON.exists()


class Peer(System):
    is_strict = False
    # This ends the name of the adapter's file.
    adapter_kind = "peer"

    def __init__(self, name: str, setup: Setup) -> None:
        # A peer that is given only workflows needs no lead, and so no rate of submitting.
        super().__init__(name, PEERS[name].guessed_submit_rate if name in PEERS else 0)
        self.tolerance_ms = PEERS[name].tolerance_ms if name in PEERS else 0
        self._setup = setup

    def submit(self, load: Load, numbers: range, first_ms: int) -> None:
        self._order(numbers, first_ms, load.gap_ms, load.priorities)

    def submit_singly(self, numbers: range, gap_ms: float) -> None:
        self._order(numbers, None, gap_ms)

    def _start(self) -> None:
        self.env |= {"BENCH_TUNING": json.dumps(self._setup.tuning), "C_FORCE_ROOT": "1"}
        adapter = [str(_PYTHON), "-m", f"loadtest.peers.{self.name.lower()}_{self.adapter_kind}"]
        if self.name == BULLMQ:
            adapter = ["node", str(_HERE / f"bullmq_{self.adapter_kind}.js")]
        workers = [self._spawn("worker", [*adapter, "worker"]) for _ in range(self._setup.workers)]
        self._submitter = self._stack.enter_context(
            subprocess.Popen(
                [*adapter, "submit"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=self.env, cwd=ROOT
            )
        )
        self._stack.callback(self._submitter.kill)
        self._hear("ready")
        for worker in workers:
            worker.wait_until(lambda: len(list(self.starts.directory.iterdir())) == len(workers), 60)

    def _order(self, numbers: range, first_ms: int | None, gap_ms: float, priorities: int = 0) -> None:
        plan = {"first": numbers.start, "count": len(numbers), "first_ms": first_ms, "gap_ms": gap_ms}
        self._send(plan | {"priorities": priorities} if priorities else plan)

    def _send(self, plan: Mapping[str, object]) -> None:
        print(json.dumps(plan), file=self._submitter.stdin, flush=True)
        self._hear("stored")

    def _hear(self, word: str) -> None:
        answers = self._submitter.stdout
        assert answers is not None
        if not select.select([answers], [], [], _ANSWER_SECONDS)[0] or answers.readline().strip() != word:
            raise BrokenRun(f"{self.name}'s submitter ended or hung before it said {word!r}")
