"""Code size against speed, and the roofline."""

import functools
import itertools
import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox

from dslbench.experiments.code.standing import AXIS, Sizes, ranked
from dslbench.experiments.ops.suites import Suite
from dslbench.report.chapter import Drawings
from dslbench.report.plots import logarithmic, mark_parity
from dslbench.report.style import Look, Style
from dslbench.results.names import DIRECTIONS, MODELS, PAPER
from dslbench.results.records import passed
from ops import TIERS

Point = tuple[float, float]
Points = dict[tuple[str, str], dict[str, Point]]
"""By backend and tier, and then by operator."""

_LABEL_SIZE = 5
# In points, from a label's anchor.
_OFFSETS = [(x, y) for y in (0, 6, -6, 12, -12, 19, -19, 27, -27) for x in (6, -6)]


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
    figure = style.figure(4.8)
    axes = figure.subplots()
    names = {name: suite.marked(name) for suite in reversed(suites) for name in suite.labels}
    for dsl in names:
        plain, tuned = (points.get((dsl, tier), {}) for tier in TIERS)
        for name in filter(tuned.__contains__, plain):
            path = zip(plain[name], tuned[name], strict=True)
            axes.plot(*path, color=style.looks[dsl].colour, linewidth=0.4, alpha=0.5, zorder=1)
    legend = [
        _scatter(axes, points[dsl, tier], style.looks[dsl], f"{label}, {tier}", tier == "plain")
        for dsl, label in names.items()
        for tier in TIERS
        if (dsl, tier) in points
    ]
    for (dsl, tier), mean in means.items():
        mark = _scatter(axes, mean, style.looks[dsl], "", tier == "plain")
        mark.set(markersize=10, markeredgewidth=1.4, zorder=3)
        mark.set(markeredgecolor=style.looks[dsl].colour if tier == "plain" else "black")
    for title in dict.fromkeys(title for mean in means.values() for title in mean):
        legend.append(Line2D([], [], ls="", marker="o", ms=10, mec="k", mfc="none", label=title))
    mark_parity(axes)
    logarithmic(axes, (1, 2, 3, 5, 7))
    axes.set_xlabel(AXIS)
    axes.set_ylabel(f"Speed-up over {suites[0].side(suites[0].baseline)}")
    title = f"Code size against speed ({suites[0].direction}, paper sizes, {suites[0].where})"
    return _named(style.finish(figure, title, legend), axes, points)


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
    return _named(style.finish(figure, title, [*legend, *roof]), axes, points)


def _scatter(axes: Axes, points: dict[str, Point], look: Look, label: str, hollow: bool) -> Line2D:
    size = 5.5 if hollow else 3.5  # So that both show where they coincide.
    marks: dict[str, Any] = {"marker": look.marker, "markersize": size, "markeredgewidth": 0.7}
    face = "none" if hollow else look.colour
    x, y = zip(*points.values(), strict=True)
    return axes.plot(x, y, ls="", color=look.colour, markerfacecolor=face, label=label, **marks)[0]


def _named(figure: Figure, axes: Axes, points: Points) -> Figure:
    """Name each operator once, beside one of its points, wherever there is room."""
    pixels = axes.transData.transform([p for found in points.values() for p in found.values()])
    anchors: dict[str, list[Point]] = {}
    for _, found in sorted(points.items(), key=lambda pair: pair[0][1] != "tuned"):
        for name, point in found.items():
            anchors.setdefault(name, []).append(point)

    scale, taken = figure.dpi / 72, list[Bbox]()
    for name, own in anchors.items():
        probe = axes.text(0, 0, name, size=_LABEL_SIZE)
        width, height = probe.get_window_extent().size
        probe.remove()
        for (dx, dy), point in itertools.product(_OFFSETS, own):
            x, y = axes.transData.transform(point) + scale * np.array([dx, dy])
            box = Bbox.from_bounds(x - width * (dx < 0), y - height / 2, width, height)
            crowded = box.padded(2.5 * scale).count_contains(pixels) or box.count_overlaps(taken)
            if axes.bbox.count_contains(box.corners()) == 4 and not crowded:
                taken.append(box)
                _label(axes, name, point, dx, dy)
                break
    return figure


def _label(axes: Axes, name: str, point: Point, dx: int, dy: int) -> None:
    line = {"arrowstyle": "-", "linewidth": 0.3, "shrinkA": 0, "relpos": (dx < 0, 0.5)}
    place: dict[str, Any] = {"ha": "right" if dx < 0 else "left", "va": "center"}
    place |= {"textcoords": "offset points", "size": _LABEL_SIZE, "arrowprops": line}
    axes.annotate(name, point, (dx, dy), **place)
