"""The comparison's charts."""

import math
from pathlib import Path
from typing import Any

from loadtest.compare.results import Results
from loadtest.compare.sizing import whole_cpu_us
from loadtest.compare.tables import PROCESSES, SYSTEMS, number, title
from loadtest.harness.cluster import TICKWHEEL
from loadtest.harness.output import new_chart, save_chart

_OURS, _THEIRS = "#1f6feb", "#9aa4af"
_PROCESS_COLOURS = ["#d1495b", "#eeaab3", "#edae49", "#66a182", "#00798c", _OURS, _THEIRS]


def draw(results: Results, folder: Path) -> dict[str, str]:
    """Draw each chart that has figures. Returns their Markdown links, as a page in docs/ needs them."""
    charts = {
        "burst": (_burst(results), "Starts a second in a burst"),
        "lateness": (_lateness(results), "Lateness at steady rates"),
        "cpu": (_cpu(results), "CPU for a job of a burst"),
    }
    links = {}
    for name, (figure, description) in charts.items():
        if figure is not None:
            save_chart(figure, folder / f"bench-{name}.svg")
            links[name] = f"![{description}](images/bench-{name}.svg)"
    return links


def _burst(results: Results) -> Any:
    rates = _medians(results, "burst", "starts_per_second")
    if not rates:
        return None
    figure, [axes] = new_chart(8, 2.8)
    _bars(axes, dict(sorted(rates.items(), key=lambda item: item[1])))
    axes.set_title("Jobs due at one instant: starts a second (more is better)", loc="left")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.margins(x=0.12)
    return figure


def _lateness(results: Results) -> Any:
    panels = {
        rate: p99 for rate, work in (("1,000", "1k"), ("5,000", "5k")) if (p99 := _medians(results, work, "p99_ms"))
    }
    if not panels:
        return None
    figure, row = new_chart(8, 3, len(panels))
    figure.suptitle("99th-percentile lateness, ms (less is better)", x=0.01, ha="left")
    for axes, (rate, p99) in zip(row, panels.items(), strict=True):
        _bars(axes, dict(sorted(p99.items(), key=lambda item: -item[1])))
        axes.set_title(f"{rate} due a second", loc="left", fontsize="medium")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.margins(x=0.2)
    return figure


def _cpu(results: Results) -> Any:
    costs = {system: used for system in SYSTEMS if (used := whole_cpu_us(results, "burst", system))}
    if not costs:
        return None
    systems = sorted(costs, key=lambda system: -sum(costs[system].values()))
    figure, [axes] = new_chart(8, 3.2)
    totals = [0.0] * len(systems)
    for process, colour in zip(PROCESSES, _PROCESS_COLOURS, strict=True):
        widths = [costs[system].get(process, 0) for system in systems]
        bars = axes.barh(systems, widths, left=totals, color=colour, label=title(process))
        totals = [total + width for total, width in zip(totals, widths, strict=True)]
    axes.bar_label(bars, [number(total) for total in totals], padding=4)
    axes.set_xlim(0, max(totals) * 1.1)
    axes.set_title("CPU for a job of a burst, from submit to end, µs (less is better)", loc="left")
    figure.legend(loc="outside right center", frameon=False)
    return figure


def _medians(results: Results, work: str, figure: str) -> dict[str, float]:
    return {system: value for system in SYSTEMS if (value := results.median(work, system, figure)) is not None}


def _bars(axes: Any, values: dict[str, float]) -> None:
    widths = [0 if math.isinf(value) else value for value in values.values()]
    bars = axes.barh(list(values), widths, color=[_OURS if system == TICKWHEEL else _THEIRS for system in values])
    axes.bar_label(bars, [number(value) for value in values.values()], padding=4)
