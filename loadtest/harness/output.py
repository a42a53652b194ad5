"""Where results go, and how they are formatted."""

import json
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from tabulate import tabulate

ROOT = Path(__file__).parents[2]


def new_folder(name: str) -> Path:
    """Each run has a folder of its own, so that none overwrites another's results."""
    folder = ROOT / "loadtest" / "results" / f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def save_json(path: Path, value: object) -> None:
    draft = path.with_suffix(".tmp")
    draft.write_text(json.dumps(value, indent=1))
    draft.replace(path)


def markdown_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return tabulate(list(rows), headers, tablefmt="github", disable_numparse=True)


def verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def new_chart(width: float, height: float, panels: int = 1, **options: Any) -> tuple[Any, Any]:
    """Return a figure and its panels, from left to right.

    Matplotlib is in the `bench` extra, so it is imported late.
    """
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, height), layout="constrained")
    row = figure.subplots(1, panels, squeeze=False, **options)[0]
    for axes in row:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, row


def save_chart(figure: Any, path: Path) -> None:
    from matplotlib import rc_context

    path.parent.mkdir(parents=True, exist_ok=True)
    # Text stays text, and the same figures make the same file.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "tickwheel"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
