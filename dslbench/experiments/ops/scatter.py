"""Code size against speed, and the roofline."""

import functools
import itertools
import math
import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from dslbench.experiments.code.standing import AXIS, Sizes, ranked
from dslbench.experiments.ops.suites import Suite
from dslbench.report.chapter import Drawings
from dslbench.report.plots import Point, logarithmic, mark_parity, name_points
from dslbench.report.style import Look, Style
from dslbench.report.text import shortened
from dslbench.results.names import DIRECTIONS, MODELS, PAPER
from dslbench.results.records import passed
from ops import TIERS

Points = dict[tuple[str, str], dict[str, Point]]
"""By backend and tier, and then by operator."""

_MOST_NUMBERED = 40


def sizes_against_speeds(suites: Sequence[Suite], sizes: Sizes, style: Style) -> Drawings:
    drawings: Drawings = {}
    for direction in DIRECTIONS:
        own = [s for s in suites if s.compared and (s.direction, s.size) == (direction, PAPER)]
        if points := _sizes_and_speeds(own, sizes):
            draw = functools.partial(
                _size_against_speed, own, points, _headlines(own[0], sizes), style
            )
            drawings[f"size_against_speed_{direction}"] = draw
    return drawings


def rooflines(suites: Sequence[Suite], style: Style) -> Drawings:
    return {
        f"roofline_{suite.name}": functools.partial(_roofline, suite, points, style)
        for suite in suites
        if not suite.interpreted and suite.size != MODELS  # Its names would bury the points.
        if (points := _rates(suite))
    }


def _sizes_and_speeds(suites: Sequence[Suite], sizes: Sizes) -> Points:
    """Of an operator that was timed in several dtypes, the last."""
    tasks = {task.first.operator: task for suite in suites for task in suite.tasks.values()}
    points: Points = {}
    for (name, dsl, tier), size in sizes.records.items():
        ratio = tasks[name].ratio(suites[0].baseline, dsl, tier) if name in tasks else None
        if ratio and ranked(size):
            points.setdefault((dsl, tier), {})[name] = size.net.tokens, ratio.value
    return points


def _headlines(suite: Suite, sizes: Sizes) -> Points:
    """The geometric means of both, over the tasks of the summary's first row."""
    points: Points = {}
    for tier in suite.tiers:
        for mean in suite.mean_speedups(tier)[:1]:
            for (_, dsl), speedup in mean.ratios.items():
                if size := sizes.mean(mean.covered, dsl, tier):
                    points[dsl, tier] = {f"geometric mean, {mean.title}": (size, speedup.value)}
    return points


def _size_against_speed(
    suites: Sequence[Suite], points: Points, means: Points, style: Style
) -> Figure:
    """A panel for each DSL, on the same axes. The operators go by numbers."""
    found = {name: suite.marked(name) for suite in suites for name in suite.labels}
    labels = {dsl: found[dsl] for dsl in found if any((dsl, tier) in points for tier in TIERS)}
    operators = sorted({name for own in points.values() for name in own})
    numbers = {name: str(place) for place, name in enumerate(operators[:_MOST_NUMBERED], start=1)}
    key = style.wrap(
        ", ".join(f"{n}\N{NO-BREAK SPACE}{shortened(name, 40)}" for name, n in numbers.items()), 1.2
    )
    rows = math.ceil(len(labels) / max(int(style.inches / 2.1), 1))
    figure = style.figure(min(1.3 + 2.4 * rows + 0.11 * key.count("\n"), 8.5))
    grid = figure.subplots(rows, math.ceil(len(labels) / rows), sharex=True, sharey=True)
    panels = dict(zip(labels, np.ravel(grid), strict=False))
    for spare in np.ravel(grid)[len(labels) :]:
        spare.remove()
    for dsl, axes in panels.items():
        axes.set_title(shortened(labels[dsl], 36), size=8)
        axes.tick_params(labelbottom=True, labelsize=7)
        _both_tiers(axes, dsl, points, means, style.looks[dsl])
    logarithmic(axes, (1, 3))
    figure.supxlabel(f"{AXIS}\n\n{key}", size=6.5)
    figure.supylabel(f"Speed-up over {suites[0].side(suites[0].baseline)}", size=8)
    title = (
        f"Code size against speed ({suites[0].direction}, paper sizes, {suites[0].where}). "
        "Hollow marks are plain kernels, and filled ones tuned."
    )
    for scope in dict.fromkeys(name for mean in means.values() for name in mean):
        title += f" Large ones are the {scope}."
    style.finish(figure, title, [])
    for dsl, axes in panels.items():
        own = [points.get((dsl, tier), {}) for tier in reversed(TIERS)]
        name_points(axes, [(numbers.get(op, ""), at) for one in own for op, at in one.items()])
    return figure


def _both_tiers(axes: Axes, dsl: str, points: Points, means: Points, look: Look) -> None:
    plain, tuned = (points.get((dsl, tier), {}) for tier in TIERS)
    for name in filter(tuned.__contains__, plain):
        path = zip(plain[name], tuned[name], strict=True)
        axes.plot(*path, color=look.colour, linewidth=0.4, alpha=0.5, zorder=1)
    for tier in TIERS:
        if own := points.get((dsl, tier)):
            _scatter(axes, own, look, "", tier == "plain").set(markersize=3.5)
        if mean := means.get((dsl, tier)):
            mark = _scatter(axes, mean, look, "", tier == "plain")
            mark.set(markersize=8, markeredgewidth=1.1, markeredgecolor="black", zorder=3)
    mark_parity(axes)


def _rates(suite: Suite) -> Points:
    points: Points = {}
    for task, backend in itertools.product(suite.tasks.values(), suite.labels):
        if passed(record := task.of(backend)) and record.flops:
            point = record.flops / record.bytes, record.flops / record.seconds / 1e12
            points.setdefault((backend, "tuned"), {})[record.operator] = point
    return points


def _roofline(suite: Suite, points: Points, style: Style) -> Figure:
    figure = style.figure(4)
    axes = figure.subplots()
    ceilings = [r.ceilings for task in suite.tasks.values() for r in task.rivals if r.ceilings]
    bandwidth = statistics.median(one.bytes_per_second for one in ceilings) / 1e12
    peak = statistics.median(one.flops_per_second for one in ceilings) / 1e12
    intensities = [x for found in points.values() for x, _ in found.values()]
    ridge = peak / bandwidth
    span = np.array([min(*intensities, ridge) / 3, ridge, max(*intensities, ridge) * 3])
    label = f"Ceilings: {bandwidth:.2f} TB/s, {peak:.0f} TFLOP/s"
    roof = axes.plot(span, np.minimum(span * bandwidth, peak), "k", linewidth=0.7, label=label)
    legend = [
        _scatter(axes, points[backend, "tuned"], style.looks[backend], label, hollow=True)
        for backend, label in suite.labels.items()
        if (backend, "tuned") in points
    ]
    logarithmic(axes, (1,))
    axes.set(xlabel="FLOPs for each byte that must be moved", ylabel="TFLOP/s")
    title = f"Roofline of the tuned tier and the best PyTorch ({suite.setting})"
    style.finish(figure, title, [*legend, *roof])
    name_points(axes, [named for own in points.values() for named in own.items()])
    return figure


def _scatter(axes: Axes, points: dict[str, Point], look: Look, label: str, hollow: bool) -> Line2D:
    marks: dict[str, Any] = {"marker": look.marker, "markersize": 5.5, "markeredgewidth": 0.7}
    face = "none" if hollow else look.colour
    x, y = zip(*points.values(), strict=True)
    return axes.plot(x, y, ls="", color=look.colour, markerfacecolor=face, label=label, **marks)[0]
