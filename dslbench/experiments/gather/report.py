"""The selective MLP by density."""

import functools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from dslbench.experiments.gather import GatherRecord
from dslbench.report import plots, tables
from dslbench.report.boards import Board, Duels
from dslbench.report.chapter import Chapter, Drawings, Section
from dslbench.report.macros import Macros, ratio_macros, unusual
from dslbench.report.paper import Paper, groups, records_by
from dslbench.report.prose import factor, headed, ranging, see_table
from dslbench.report.sheets import sheet, time_in
from dslbench.report.style import Style
from dslbench.report.tables import (
    INTERPRETER_NOTE,
    RATIO_NOTE,
    Row,
    Table,
    cell,
    speedup_cell,
    under,
)
from dslbench.report.text import Macro, Number, Text
from dslbench.results.names import DENSE
from dslbench.results.records import passed
from ops import BASELINE

_MLP = ("batch", "features", "neurons")


class Mlp(Board[GatherRecord]):
    """One MLP in one dtype, by the number of active neurons."""

    def __init__(self, paper: Paper, frame: pd.DataFrame) -> None:
        super().__init__(paper, frame, "active")
        one, self.neurons = self.first, self.first.neurons
        self.name = f"{one.batch}x{one.features}x{one.neurons}_{one.dtype}"
        self.setting = f"batch {one.batch}, {one.features} features, {one.neurons} neurons, "
        self.setting += f"{one.dtype}, {self.where}"
        self.clock = "Interpreter time in ms" if self.interpreted else "Device time in µs"
        self.selective = [] if self.interpreted else self.rivals


class Report(Chapter):
    def __init__(self, paper: Paper) -> None:
        super().__init__(paper)
        self.frame = paper.frame(GatherRecord)
        self.mlps = [Mlp(paper, same) for same in groups(self.frame, *_MLP, "dtype").values()]

    def sections(self) -> Iterable[Section]:
        figures: Drawings = {}
        for mlp in self.mlps:
            kinds = {"times": _times} | ({} if mlp.interpreted else {"speedups": _speedups})
            for kind, draw in kinds.items():
                figures[f"gather_{kind}_{mlp.name}"] = functools.partial(draw, mlp, self.style)
        yield Section("Selective MLP", list(map(_table, self.mlps)), figures)

    def findings(self) -> Iterable[Section]:
        if mlp := max(self.mlps, key=lambda mlp: len(mlp.selective), default=None):
            yield from _finding(self.paper, mlp)

    def macros(self) -> Macros:
        for mlp in self.mlps:
            setting = unusual(mlp.name, "16x8192x32768_float16")
            for name in mlp.selective:
                for share, active in ("tenth", round(mlp.neurons / 10)), ("all", mlp.neurons):
                    ratio = mlp.tasks[active].ratio(DENSE, name) if active in mlp.tasks else None
                    yield from ratio_macros(f"gather {name} {setting} {share}", ratio)

    def files(self) -> Iterable[tuple[str, Any]]:
        columns = (*_MLP, "active", "dtype", "backend", "variant", "status")
        found = records_by(self.frame, *columns)
        rows = ([*key, time_in(found[key], 1e3, ".6g")] for key in sorted(found))
        header = *map(str.capitalize, columns), "Time in ms"
        yield "gather_data.csv", sheet(self.paper, header, rows)

    def duels(self) -> Duels:
        for mlp in self.mlps:
            for active, task in mlp.tasks.items():
                yield from task.duels(f"gather {mlp.name}, {active} active", mlp.labels)


def _table(mlp: Mlp) -> Table:
    time = tables.milliseconds if mlp.interpreted else tables.microseconds
    headers = ["Active", "Density", *under(mlp.clock, mlp.labels.values())]
    headers += under("Speed-up over dense", map(mlp.labels.get, mlp.selective))
    rows: list[Row] = []
    for active, task in mlp.tasks.items():
        times = (cell(task.of(name), time) for name in mlp.labels)
        ratios = (task.ratio(DENSE, name) for name in mlp.selective)
        rows.append([active, Number(active / mlp.neurons, ".1%"), *times, *ratios])
    notes = [f"A two-layer MLP that computes only its active neurons ({mlp.setting})."]
    if mlp.interpreted:
        notes.append(INTERPRETER_NOTE)
    else:
        notes += ["PyTorch and Dense are each the faster of eager and compiled.", RATIO_NOTE]
        last = [one for name in mlp.labels if passed(one := mlp.tasks[max(mlp.tasks)].of(name))]
        if peaks := [f"{one.label} {Number(one.peak_bytes / 2**20)}" for one in last]:
            notes.append(f"The MiB that a call holds in the last row: {', '.join(peaks)}.")
    return Table(f"gather-{mlp.name}", " ".join(notes), headers, [rows], left="r")


def _finding(paper: Paper, mlp: Mlp) -> Iterator[Section]:
    """At the counts that are nearest to a tenth of the neurons, to half, and to all."""
    nearest = (min(mlp.tasks, key=lambda n: abs(n - mlp.neurons / part)) for part in (10, 2, 1))
    counts = list(dict.fromkeys(nearest))
    ratios = {name: [mlp.tasks[n].ratio(DENSE, name) for n in counts] for name in mlp.selective}
    speeds = {name: own[0].value for name, own in ratios.items() if own[0] and not own[0].borrowed}
    if not speeds:
        return
    neurons = Macro("gather neurons", mlp.neurons)
    text: list[Text] = ["A two-layer MLP gathers only the weights of its active neurons "]
    text += [
        see_table("gather"),
        ". With ",
        Macro("gather active", int(counts[0])),
        " of ",
        neurons,
    ]
    text += [
        " active at batch ",
        Macro("gather batch", mlp.first.batch),
        ", its speed-up over the dense MLP ",
    ]
    pytorch = speeds.pop(BASELINE, None) if len(speeds) > 1 else None
    text += [ranging(paper, "gather speedup", speeds), "."]
    if pytorch:
        text += [" PyTorch's own gather reaches ", factor("gather speedup torch", pytorch), "."]

    def row(name: str) -> Row:
        records = (mlp.tasks[count].of(name) for count in counts)
        cells = map(speedup_cell, records, ratios[name])
        return [paper.short_labels[name], *cells]

    caption = "Speed-up of a selective MLP over the dense one, which has ", neurons, " neurons."
    headers = ["Backend", *under("Active neurons", map(int, counts))]
    rows = [one for one in map(row, ratios) if any(one[1:])]
    table = Table("gather", caption, headers, [rows])
    yield Section("Sparsity", [table], paragraphs=[headed("Gathered products", text)])


def _times(mlp: Mlp, style: Style) -> Figure:
    scale = 1e3 if mlp.interpreted else 1e6
    records = {name: [task.of(name) for task in mlp.tasks.values()] for name in mlp.labels}
    times = {n: [scale * r.seconds if passed(r) else None for r in records[n]] for n in records}
    figure = _against_density(mlp, pd.DataFrame(times), mlp.clock, style)
    return plots.finish(figure, style, f"Time of a selective MLP ({mlp.setting}){mlp.caveat}")


def _speedups(mlp: Mlp, style: Style) -> Figure:
    speedups = {name: [r and r.value for r in mlp.speedups(name, DENSE)] for name in mlp.selective}
    figure = _against_density(mlp, pd.DataFrame(speedups), "Speed-up over the dense MLP", style)
    (axes,), density = figure.axes, np.array([*mlp.tasks]) / mlp.neurons
    axes.plot(100 * density, 1 / density, color="black", linewidth=0.7, label="Ideal, 1/density")
    plots.mark_parity(axes)
    return plots.finish(figure, style, f"Speed-up of a selective MLP ({mlp.setting})")


def _against_density(mlp: Mlp, lines: pd.DataFrame, axis: str, style: Style) -> Figure:
    figure = style.figure(3.6)
    axes = figure.subplots()
    for name in lines.columns:
        line = lines[name].set_axis([100 * active / mlp.neurons for active in mlp.tasks])
        axes.plot(line.dropna(), label=mlp.marked(name), **plots.pen(style.looks[name]))
    axes.set(xlabel="Density: active neurons in %", ylabel=axis)
    plots.logarithmic(axes)
    return figure
