"""The selective MLP against density, the loss against the steps, and a sweep against size."""

import itertools
import math
import statistics
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, NullFormatter

from dslbench.report.sparse_views import GatherRun, TrainingRun, gather_runs, training_runs
from dslbench.report.statistics import seconds
from dslbench.report.sweep_views import Sweep, sweeps
from dslbench.report.views import INTERPRETER_NOTE
from dslbench.results import Results, passed

Colours = Mapping[str, str]

# Backends often coincide, so each has a dash and a marker of its own.
_DASHES = ("-", "--", ":", "-.")
_MARKERS = ("o", "x", "s", "^")


def draw_all(results: Results, colours: Colours) -> Iterator[tuple[str, Figure]]:
    for run in gather_runs(results):
        yield f"gather_times_{run.name}", _gather_times(run, colours)
        if not run.interpreted:
            yield f"gather_speedups_{run.name}", _gather_speedups(run, colours)
    for training in training_runs(results):
        yield f"training_loss_{training.name}", _losses(training, colours)
    for sweep in sweeps(results):
        yield f"sweep_times_{sweep.name}", _sweep_times(sweep, colours)


def _sweep_times(sweep: Sweep, colours: Colours) -> Figure:
    figure = Figure(figsize=(7, 3.6))
    axes = figure.subplots()
    styles = zip(sweep.columns, itertools.cycle(_DASHES), itertools.cycle(_MARKERS))
    for column, dash, marker in styles:
        points = sorted(
            (math.prod(shape), 1e6 * seconds(point.records[column]))
            for shape, point in sweep.points.items()
            if passed(point.records.get(column))
        )
        if not points:
            continue
        # Several shapes may have one size. Each gets a marker, and the line takes their mean.
        sizes = sorted({size for size, _ in points})
        means = [statistics.geometric_mean(t for s, t in points if s == size) for size in sizes]
        style: dict[str, Any] = {"color": colours[column[0]], "marker": marker, "markersize": 3.5}
        axes.plot(sizes, means, linestyle=dash, markevery=[], label=sweep.title(column), **style)
        axes.plot(*zip(*points, strict=True), linestyle="", **style)
    _logarithmic(axes)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set_xlabel("Size: " + " \N{MULTIPLICATION SIGN} ".join(sweep.axes))
    axes.set_ylabel("Interpreter time in µs" if sweep.interpreted else "Device time in µs")
    note = f". {INTERPRETER_NOTE}" if sweep.interpreted else ""
    return _finish(figure, f"Time over size ({sweep.setting}){note}")


def _gather_times(run: GatherRun, colours: Colours) -> Figure:
    scale = 1e3 if run.interpreted else 1e6
    times = {
        backend: {
            active: scale * seconds(record)
            for active in run.counts
            if (record := run.of(active, backend)) and passed(record)
        }
        for backend in run.labels
    }
    figure, axes = _against_density(run, times, colours)
    axes.set_ylabel("Interpreter time in ms" if run.interpreted else "Device time in µs")
    note = f". {INTERPRETER_NOTE}" if run.interpreted else ""
    return _finish(figure, f"Time of a selective MLP ({run.setting}){note}")


def _gather_speedups(run: GatherRun, colours: Colours) -> Figure:
    speedups = {
        backend: {
            active: ratio.value for active in run.counts if (ratio := run.speedup(active, backend))
        }
        for backend in run.selective
    }
    figure, axes = _against_density(run, speedups, colours)
    densities = np.array(run.counts) / run.neurons
    axes.plot(
        100 * densities, 1 / densities, color="black", linewidth=0.7, label="Ideal, 1/density"
    )
    axes.axhline(1, color="#999999", linewidth=0.7, linestyle="--", zorder=0)
    axes.set_ylabel("Speed-up over the dense MLP")
    return _finish(figure, f"Speed-up of a selective MLP ({run.setting})")


def _against_density(
    run: GatherRun, values: dict[str, dict[int, float]], colours: Colours
) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(7, 3.6))
    axes = figure.subplots()
    for (backend, points), dash, marker in zip(
        values.items(), itertools.cycle(_DASHES), itertools.cycle(_MARKERS)
    ):
        axes.plot(
            [100 * active / run.neurons for active in points],
            list(points.values()),
            label=run.labels[backend],
            color=colours[backend],
            linestyle=dash,
            marker=marker,
            markersize=3.5,
        )
    axes.set(xlabel="Density: active neurons in %")
    _logarithmic(axes)
    return figure, axes


def _logarithmic(axes: Axes) -> None:
    """The default labels are formulas, which these figures would show as their source."""
    if not any(np.size(line.get_xdata()) for line in axes.lines):  # It cannot be empty.
        return
    axes.loglog()
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_formatter(NullFormatter())


def _losses(run: TrainingRun, colours: Colours) -> Figure:
    figure = Figure(figsize=(7, 4.6))
    columns = figure.subplots(2, len(run.widths), sharex=True, sharey="row", squeeze=False).T
    window = max(run.recipe["steps"] // 50, 1)
    for width, (above, below) in zip(run.widths, columns, strict=True):
        above.set_title(f"d_model {width}", fontsize=8)
        below.set_xlabel("Step")
        for (backend, label), dash in zip(run.labels.items(), itertools.cycle(_DASHES)):
            for record in filter(passed, run.seeds.get((width, backend), [])):
                style = {"color": colours[backend], "linestyle": dash, "linewidth": 1}
                smooth = np.convolve(record["training_loss"], np.ones(window) / window, "valid")
                above.plot(window + np.arange(len(smooth)), smooth, label=label, **style)
                below.plot(record["validation_steps"], record["validation_loss"], **style)
    columns[0][0].set_ylabel("Training loss" + f", mean of {window} steps" * (window > 1))
    columns[0][1].set_ylabel("Validation loss")
    return _finish(figure, f"Loss, a line for each seed ({run.setting})")


def _finish(figure: Figure, title: str) -> Figure:
    figure.suptitle(textwrap.fill(title, 110))
    lines = (line for axes in figure.axes for line in axes.get_legend_handles_labels()[0])
    if legend := {line.get_label(): line for line in lines}:
        figure.legend(
            handles=legend.values(), loc="outside lower center", ncols=min(len(legend), 5)
        )
    return figure
