"""An operator's times, speed-ups and peak memory at each shape of a sweep."""

import csv
from pathlib import Path

from dslbench.report.latex import RATIO_NOTE, Table, cell, escape, microseconds, number, ratio_cell
from dslbench.report.statistics import seconds
from dslbench.report.sweep_views import Shape, Sweep
from dslbench.report.views import INTERPRETER_NOTE, Column
from dslbench.results import BACKWARD, Record, passed
from ops import BASELINE


def sweep_table(sweep: Sweep) -> Table:
    columns, measured = sweep.columns, [] if sweep.interpreted else sweep.columns

    def title(column: Column) -> str:
        return column[1] if column[0] == BASELINE else escape(sweep.labels[column[0]])

    def row(shape: Shape) -> list[str]:
        records = sweep.points[shape].records
        return [
            r"$\times$".join(map(str, shape)),
            *(cell(records.get(column), microseconds) for column in columns),
            *(ratio_cell(sweep.speedup(shape, dsl)) for dsl in sweep.compared),
            *(cell(records.get(column), _mebibytes) for column in measured),
        ]

    unit = r"Interpreter time in $\mu$s" if sweep.interpreted else r"Device time in $\mu$s"
    headers = [("", "Shape"), *((unit, title(column)) for column in columns)]
    headers += [("Speed-up", escape(sweep.labels[dsl])) for dsl in sweep.compared]
    headers += [("Peak MiB", title(column)) for column in measured]
    means = [ratio_cell(sweep.mean_speedup(dsl)) for dsl in sweep.compared]
    last = (
        [["Geometric mean", *[""] * len(columns), *means, *[""] * len(measured)]] if means else []
    )

    rows = list(map(row, sweep.points))
    return Table(f"sweep-{sweep.name}", _caption(sweep), headers, [rows, last])


def _caption(sweep: Sweep) -> str:
    axes = r" $\times$ ".join(map(escape, sweep.axes))
    notes = [f"A sweep over {axes} ({escape(sweep.setting)}). Eager and compiled are PyTorch."]
    if sweep.interpreted:
        return f"{notes[0]} {INTERPRETER_NOTE}"
    notes.append(f"The speed-up is over the faster of those two. {RATIO_NOTE}")
    if sweep.direction == BACKWARD:
        notes.append("The time is the backward's alone. The peak is of both passes, with results.")
    else:
        notes.append("The peak includes the results.")
    return " ".join(notes)


def _mebibytes(record: Record) -> str:
    return number(record["peak_bytes"] / 2**20)


def write_sweep_csv(sweep: Sweep, path: Path, timer: str) -> None:
    """A case that did not pass has empty cells."""
    measured = [] if sweep.interpreted else sweep.columns
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(
            [
                *sweep.axes,
                *(f"{sweep.title(column)} (us)" for column in sweep.columns),
                *(f"{sweep.labels[dsl]} speed-up" for dsl in sweep.compared),
                *(f"{sweep.title(column)} peak (bytes)" for column in measured),
                "Timer",
            ]
        )
        for shape, point in sweep.points.items():
            good = {column: record for column, record in point.records.items() if passed(record)}
            ratios = (sweep.speedup(shape, dsl) for dsl in sweep.compared)
            writer.writerow(
                [
                    *shape,
                    *(f"{1e6 * seconds(good[c]):.3f}" if c in good else "" for c in sweep.columns),
                    *(f"{ratio.value:.4f}" if ratio else "" for ratio in ratios),
                    *(good[column]["peak_bytes"] if column in good else "" for column in measured),
                    timer,
                ]
            )
