"""The saved results of a comparison, and their medians."""

import json
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median
from typing import Self

from loadtest.harness.output import save_json

# A peer that still has jobs to start this long after the last was due is stopped.
CUT_OFF_SECONDS = 3


@dataclass
class Outcome:
    figures: dict[str, float] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    # This says why the system was stopped short, or was not given the work.
    cut_off: str | None = None
    error: str | None = None


@dataclass
class Result(Outcome):
    work: str = ""
    system: str = ""
    run: int = 1
    scale: float = 1


class Results:
    def __init__(self, results: Iterable[Result] = ()) -> None:
        self.all = list(results)

    @classmethod
    def load(cls, paths: Iterable[Path]) -> Self:
        """Where two files have the same work of the same system, the later one's runs count."""
        results: list[Result] = []
        for path in paths:
            newer = [Result(**fields) for fields in json.loads(path.read_text())]
            replaced = {(result.work, result.system) for result in newer}
            results = [result for result in results if (result.work, result.system) not in replaced] + newer
        return cls(results)

    def save(self, path: Path) -> None:
        save_json(path, [asdict(result) for result in self.all])

    def of(self, work: str, system: str) -> list[Result]:
        return [result for result in self.all if (result.work, result.system) == (work, system)]

    def median(self, work: str, system: str, figure: str) -> float | None:
        """Return a figure's median, or None if no run has it. A run that was cut off without it counts as infinite."""
        runs = [run for run in self.of(work, system) if figure in run.figures or run.cut_off]
        return median(run.figures.get(figure, math.inf) for run in runs) if runs else None

    def cpu_us(self, work: str, system: str, phase: str) -> dict[str, float]:
        """Return each process's median CPU for a job, in the phase `storing` or `running`."""
        prefix = f"{phase}_us."
        runs = [run.figures for run in self.of(work, system) if any(name.startswith(prefix) for name in run.figures)]
        names = [name for name in runs[0] if name.startswith(prefix)] if runs else []
        return {name.removeprefix(prefix): median(figures[name] for figures in runs) for name in names}
