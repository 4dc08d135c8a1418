"""The selective MLP against density, the loss against the steps, and a sweep against size."""

import math
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, MaxNLocator, NullLocator

from dslbench.report.looks import Look, Style
from dslbench.report.paper import Paper
from dslbench.report.sparse_views import GatherRun, TrainingRun
from dslbench.report.statistics import seconds
from dslbench.report.sweep_views import Sweep
from dslbench.report.views import INTERPRETER_NOTE
from dslbench.results import passed

Drawings = Iterator[tuple[str, Callable[[], Figure]]]
"""Each figure's name, and what draws it."""


def drawings(paper: Paper, style: Style) -> Drawings:
    for run in paper.gather_runs:
        yield f"gather_times_{run.name}", partial(_gather_times, run, style)
        if not run.interpreted:
            yield f"gather_speedups_{run.name}", partial(_gather_speedups, run, style)
    for training in paper.training_runs:
        yield f"training_loss_{training.name}", partial(_losses, training, style)
    for sweep in paper.sweeps:
        yield f"sweep_times_{sweep.name}", partial(_sweep_times, sweep, style)


def _pen(look: Look) -> dict[str, Any]:
    return {"color": look.colour, "linestyle": look.dash, "marker": look.marker, "markersize": 3.5}


def _sweep_times(sweep: Sweep, style: Style) -> Figure:
    figure = style.figure(3.6)
    axes = figure.subplots()
    for column in sweep.columns:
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
        pen = _pen(style.looks[column[0]])
        pen |= {"markerfacecolor": "white", "linewidth": 0.7} if column[1] == "eager" else {}
        axes.plot(sizes, means, markevery=[], label=sweep.title(column), **pen)
        pen["linestyle"] = ""
        axes.plot(*zip(*points, strict=True), **pen)
    logarithmic(axes)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.set_xlabel("Size: " + " \N{MULTIPLICATION SIGN} ".join(sweep.axes))
    axes.set_ylabel("Interpreter time in µs" if sweep.interpreted else "Device time in µs")
    note = f". {INTERPRETER_NOTE}" if sweep.interpreted else ""
    return _finish(figure, style, f"Time over size ({sweep.setting}){note}")


def _gather_times(run: GatherRun, style: Style) -> Figure:
    scale = 1e3 if run.interpreted else 1e6
    times = {
        backend: {
            active: scale * seconds(record)
            for active in run.counts
            if (record := run.of(active, backend)) and passed(record)
        }
        for backend in run.labels
    }
    figure, axes = _against_density(run, times, style)
    axes.set_ylabel("Interpreter time in ms" if run.interpreted else "Device time in µs")
    note = f". {INTERPRETER_NOTE}" if run.interpreted else ""
    return _finish(figure, style, f"Time of a selective MLP ({run.setting}){note}")


def _gather_speedups(run: GatherRun, style: Style) -> Figure:
    speedups = {
        backend: {
            active: ratio.value for active in run.counts if (ratio := run.speedup(active, backend))
        }
        for backend in run.selective
    }
    figure, axes = _against_density(run, speedups, style)
    densities = np.array(run.counts) / run.neurons
    axes.plot(
        100 * densities, 1 / densities, color="black", linewidth=0.7, label="Ideal, 1/density"
    )
    axes.axhline(1, color="#999999", linewidth=0.7, linestyle="--", zorder=0)
    axes.set_ylabel("Speed-up over the dense MLP")
    return _finish(figure, style, f"Speed-up of a selective MLP ({run.setting})")


def _against_density(
    run: GatherRun, values: dict[str, dict[int, float]], style: Style
) -> tuple[Figure, Axes]:
    figure = style.figure(3.6)
    axes = figure.subplots()
    for backend, points in values.items():
        densities = [100 * active / run.neurons for active in points]
        pen = _pen(style.looks[backend])
        axes.plot(densities, list(points.values()), label=run.labels[backend], **pen)
    axes.set(xlabel="Density: active neurons in %")
    logarithmic(axes)
    return figure, axes


def logarithmic(axes: Axes, steps: tuple[int, ...] = (1, 2, 5)) -> None:
    """The default labels are formulas, which these figures would show as their source."""
    if not any(np.size(line.get_xdata()) for line in axes.lines):  # It cannot be empty.
        return
    axes.loglog()
    for axis in (axes.xaxis, axes.yaxis):
        low, high = axis.get_view_interval()
        axis.set_major_locator(LogLocator(subs=steps) if high > 4 * low else MaxNLocator(6))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axis.set_minor_locator(NullLocator())


def _losses(run: TrainingRun, style: Style) -> Figure:
    figure = style.figure(4.6)
    columns = figure.subplots(2, len(run.widths), sharex=True, sharey="row", squeeze=False).T
    window = max(run.recipe["steps"] // 50, 1)
    for width, (above, below) in zip(run.widths, columns, strict=True):
        above.set_title(f"d_model {width}", fontsize=8)
        below.set_xlabel("Step")
        for backend, label in run.labels.items():
            for record in filter(passed, run.seeds.get((width, backend), [])):
                pen = _pen(style.looks[backend]) | {"marker": "", "linewidth": 1}
                smooth = np.convolve(record["training_loss"], np.ones(window) / window, "valid")
                above.plot(window + np.arange(len(smooth)), smooth, label=label, **pen)
                below.plot(record["validation_steps"], record["validation_loss"], **pen)
    columns[0][0].set_ylabel("Training loss" + f", mean of {window} steps" * (window > 1))
    columns[0][1].set_ylabel("Validation loss")
    return _finish(figure, style, f"Loss, a line for each seed ({run.setting})")


def _finish(figure: Figure, style: Style, title: str) -> Figure:
    lines = (line for axes in figure.axes for line in axes.lines)
    legend = {
        line.get_label(): line for line in lines if not str(line.get_label()).startswith("_child")
    }
    return style.finish(figure, title, list(legend.values()))
