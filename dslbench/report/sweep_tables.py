"""An operator's times, speed-ups and peak memory at each shape of a sweep."""

from collections.abc import Callable

from dslbench.report.latex import RATIO_NOTE, Table, cell, escape, microseconds, number, ratio_cell
from dslbench.report.sweep_views import Sweep
from dslbench.report.views import INTERPRETER_NOTE, baseline_name
from dslbench.results import BACKWARD, Record
from ops import BASELINE


def sweep_tables(sweep: Sweep) -> list[Table]:
    return [_times(sweep)] if sweep.interpreted else [_times(sweep), _memory(sweep)]


def _times(sweep: Sweep) -> Table:
    unit = r"Interpreter time in $\mu$s" if sweep.interpreted else r"Device time in $\mu$s"
    headers, rows = _grid(sweep, unit, microseconds)
    headers += [("Speed-up", escape(sweep.labels[name])) for name in sweep.compared]
    for shape, row in zip(sweep.points, rows, strict=True):
        row += [ratio_cell(sweep.speedup(shape, name)) for name in sweep.compared]
    sections, notes = [rows], [_title(sweep), *[INTERPRETER_NOTE] * sweep.interpreted]
    if sweep.compared:
        means = (ratio_cell(sweep.mean_speedup(name)) for name in sweep.compared)
        sections.append([["Geometric mean", *[""] * len(sweep.columns), *means]])
        baseline = escape(baseline_name(sweep.labels, sweep.baseline))
        notes.append(f"The speed-up is over {baseline}. {RATIO_NOTE}")
    if sweep.direction == BACKWARD:
        notes.append("The time is the backward's alone.")
    return Table(f"sweep-{sweep.name}", " ".join(notes), headers, sections)


def _memory(sweep: Sweep) -> Table:
    headers, rows = _grid(sweep, "Peak MiB", lambda record: number(record["peak_bytes"] / 2**20))
    passes = "both passes" if sweep.direction == BACKWARD else "one call"
    caption = f"{_title(sweep)} The peak is of {passes}, with the results."
    return Table(f"sweep-memory-{sweep.name}", caption, headers, [rows])


def _grid(
    sweep: Sweep, unit: str, show: Callable[[Record], str]
) -> tuple[list[tuple[str, str]], list[list[str]]]:
    titles = (v if name == BASELINE else escape(sweep.labels[name]) for name, v in sweep.columns)
    return [("", "Shape"), *((unit, title) for title in titles)], [
        [
            r"$\times$".join(map(str, shape)),
            *(cell(point.records.get(c), show) for c in sweep.columns),
        ]
        for shape, point in sweep.points.items()
    ]


def _title(sweep: Sweep) -> str:
    axes = r" $\times$ ".join(map(escape, sweep.axes))
    return f"A sweep over {axes} ({escape(sweep.setting)}). Eager and compiled are PyTorch."
