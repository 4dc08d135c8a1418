"""An operator's times, speed-ups and peak memory at each shape of a sweep."""

from dslbench.report.latex import RATIO_NOTE, Table, cell, escape, microseconds, number, ratio_cell
from dslbench.report.sweep_views import Shape, Sweep
from dslbench.report.views import INTERPRETER_NOTE, Column, baseline_name
from dslbench.results import BACKWARD, Record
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
    return Table(f"sweep-{sweep.name}", _caption(sweep), headers, list(filter(None, [rows, last])))


def _caption(sweep: Sweep) -> str:
    axes = r" $\times$ ".join(map(escape, sweep.axes))
    notes = [f"A sweep over {axes} ({escape(sweep.setting)}). Eager and compiled are PyTorch."]
    if sweep.interpreted:
        return f"{notes[0]} {INTERPRETER_NOTE}"
    if sweep.compared:
        baseline = escape(baseline_name(sweep.labels, sweep.baseline))
        notes.append(f"The speed-up is over {baseline}. {RATIO_NOTE}")
    if sweep.direction == BACKWARD:
        notes.append("The time is the backward's alone. The peak is of both passes, with results.")
    else:
        notes.append("The peak includes the results.")
    return " ".join(notes)


def _mebibytes(record: Record) -> str:
    return number(record["peak_bytes"] / 2**20)
