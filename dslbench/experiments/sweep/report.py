"""An operator's times, speed-ups and peak memory at each shape."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from dslbench.experiments.sweep import SweepRecord
from dslbench.report import bars, plots
from dslbench.report.boards import Board, Column, Duels
from dslbench.report.chapter import Chapter, Headline, Section
from dslbench.report.macros import Macros, ratio_macros, unusual
from dslbench.report.paper import Paper, groups
from dslbench.report.sheets import sheet, time_in
from dslbench.report.statistics import Ratio, geometric_mean
from dslbench.report.style import Style
from dslbench.report.tables import INTERPRETER_NOTE, RATIO_NOTE, Table, cell, microseconds, under
from dslbench.report.text import TIMES, Number, Text
from dslbench.results.names import BACKWARD, FORWARD, split_name
from dslbench.results.records import passed
from ops import BASELINE


class Sweep(Board[SweepRecord]):
    """One operator in one direction and dtype, by shape."""

    def __init__(self, paper: Paper, frame: pd.DataFrame) -> None:
        super().__init__(paper, frame, "shape")
        self.operator, self.direction = split_name(self.first.operator)
        self.name = f"{self.operator}_{self.direction}_{self.first.dtype}"
        self.setting = f"{self.operator}, {self.direction}, {self.first.dtype}, {self.where}"
        self.axes = f" {TIMES} ".join(self.first.axes)
        self.shapes = [TIMES.join(map(str, shape)) for shape in self.tasks]
        self.clock = "Interpreter time in µs" if self.interpreted else "Device time in µs"

    def title(self, column: Column, marked: bool = False) -> str:
        backend, variant = column
        label = self.marked(backend) if marked else self.labels[backend]
        return label + f" {variant}" * (backend == BASELINE)

    def mean(self, name: str) -> Ratio | None:
        """None unless every shape has a speed-up: the others alone might flatter."""
        ratios = list(filter(None, self.speedups(name)))
        return geometric_mean(ratios) if len(ratios) == len(self.tasks) else None


class Report(Chapter):
    def __init__(self, paper: Paper) -> None:
        super().__init__(paper)
        self.sweeps = [
            Sweep(paper, same)
            for operator in groups(paper.frame(SweepRecord), "operator").values()
            for same in groups(operator, "direction", "dtype").values()
        ]
        self.compared = [sweep for sweep in self.sweeps if sweep.compared]

    def sections(self) -> Iterable[Section]:
        figures = bars.drawings(map(_speedups, self.compared), self.style)
        for sweep in self.sweeps:
            figures[f"sweep_times_{sweep.name}"] = functools.partial(_draw, sweep, self.style)
        yield Section("Sweeps", [table for one in self.sweeps for table in _tables(one)], figures)

    def headlines(self) -> Iterable[list[Headline]]:
        yield [
            Headline(f"{one.operator}, {one.direction}", "tuned", f"{len(one.tasks)} shapes", means)
            for one in self.compared
            for means in [{name: one.mean(name) for name in one.compared}]
        ]

    def macros(self) -> Macros:
        for sweep in self.sweeps:
            way, dtype = unusual(sweep.direction, FORWARD), unusual(sweep.first.dtype, "bfloat16")
            for name in sweep.compared:
                words = f"sweep {name} {sweep.operator} {way} {dtype}"
                yield from ratio_macros(words, sweep.mean(name))

    def files(self) -> Iterable[tuple[str, Any]]:
        for sweep in self.sweeps:
            header, *rows = _sheet(sweep)
            yield f"sweep_{sweep.name}.csv", sheet(self.paper, header, rows)
            yield f"sweep_{sweep.name}.tex", list(_tables(sweep))

    def duels(self) -> Duels:
        for sweep in self.sweeps:
            for shape, task in zip(sweep.shapes, sweep.tasks.values(), strict=True):
                yield from task.duels_by_tier(f"{sweep.name}, {shape}")


def _tables(sweep: Sweep) -> Iterator[Table]:
    def grid(show: Callable[[SweepRecord], Text], compared: list[str]) -> list[list[Text]]:
        return [
            [shape, *(cell(task.records.get(column), show) for column in sweep.columns)]
            + [task.ratio(sweep.baseline, name) for name in compared]
            for shape, task in zip(sweep.shapes, sweep.tasks.values(), strict=True)
        ]

    titles = sweep.titles(sweep.columns)
    opening = f"A sweep over {sweep.axes} ({sweep.setting}). Eager and compiled are PyTorch."
    notes = [opening, *[INTERPRETER_NOTE] * sweep.interpreted]
    sections = [grid(microseconds, sweep.compared)]
    if sweep.compared:
        sections.append([["Geometric mean", *[""] * len(titles), *map(sweep.mean, sweep.compared)]])
        notes.append(f"The speed-up is over {sweep.side(sweep.baseline)}. {RATIO_NOTE}")
    if backward := sweep.direction == BACKWARD:
        notes.append("The time is the backward's alone.")
    speedups = under("Speed-up", map(sweep.labels.get, sweep.compared))
    headers = ["Shape", *under(sweep.clock, titles), *speedups]
    yield Table(f"sweep-{sweep.name}", " ".join(notes), headers, sections)
    if not sweep.interpreted:
        rows = grid(lambda record: Number(record.peak_bytes / 2**20), [])
        passes = "both passes" if backward else "one call"
        caption = f"{opening} The peak is of {passes}, with the results."
        headers = ["Shape", *under("Peak MiB", titles)]
        yield Table(f"sweep-memory-{sweep.name}", caption, headers, [rows])


def _sheet(sweep: Sweep) -> Iterator[list[Any]]:
    measured = [] if sweep.interpreted else sweep.columns
    yield [
        *sweep.first.axes,
        *(f"{sweep.title(column)} (us)" for column in sweep.columns),
        *(f"{sweep.labels[name]} speed-up" for name in sweep.compared),
        *(f"{sweep.title(column)} peak (bytes)" for column in measured),
    ]
    for shape, task in sweep.tasks.items():
        ratios = (task.ratio(sweep.baseline, name) for name in sweep.compared)
        yield [
            *shape,
            *(time_in(task.records.get(column), 1e6, ".3f") for column in sweep.columns),
            *(f"{ratio.value:.4f}" if ratio else "" for ratio in ratios),
            *(one.peak_bytes if passed(one) else "" for one in map(task.records.get, measured)),
        ]


def _speedups(sweep: Sweep) -> bars.Chart:
    def series(name: str) -> bars.Series:
        own, mean = bars.speedups(sweep, name), sweep.mean(name)
        return own._replace(values=[*own.values, mean.value if mean else "incomplete"])

    rows = [*sweep.shapes, "Geometric mean"]
    return bars.speedups_chart(sweep, "sweep", rows, list(map(series, sweep.compared)))


def _draw(sweep: Sweep, style: Style) -> Figure:
    figure = style.figure(3.6)
    axes = figure.subplots()
    for column in sweep.columns:
        timed = [one for task in sweep.tasks.values() if passed(one := task.records.get(column))]
        if not (points := sorted((math.prod(one.shape), 1e6 * one.seconds) for one in timed)):
            continue
        # Several shapes may have one size. Each gets a marker, and the line takes their mean.
        sizes, times = zip(*points, strict=True)
        means = np.exp(pd.Series(np.log(times), sizes).groupby(level=0).mean())
        pen = plots.pen(style.looks[column[0]])
        pen |= {"markersize": 3, "linewidth": 0.5} if column[1] == "eager" else {}
        axes.plot(means, markevery=[], label=sweep.title(column, marked=True), **pen)
        pen["linewidth"] = 0
        axes.plot(sizes, times, **pen)
    plots.logarithmic(axes)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set(xlabel=f"Size: {sweep.axes}", ylabel=sweep.clock)
    return plots.finish(figure, style, f"Time over size ({sweep.setting}){sweep.caveat}")
