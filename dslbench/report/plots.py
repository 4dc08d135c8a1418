"""What line and scatter charts share."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import Bbox

from dslbench.report.style import Look, Style

Point = tuple[float, float]

_NAME_SIZE = 5
# In points, from a name's anchor.
_OFFSETS = [(x, y) for y in (0, 6, -6, 12, -12, 19, -19, 27, -27) for x in (6, -6)]


def pen(look: Look) -> dict[str, Any]:
    """The markers are hollow, so that all show where lines coincide."""
    line = {"color": look.colour, "dashes": look.dash, "linewidth": 1}
    marks = {"markersize": 5, "markerfacecolor": "none", "markeredgewidth": 0.7}
    return {**line, **marks, "marker": look.marker}


def mark_parity(axes: Axes) -> None:
    axes.axhline(1, color="#999999", linewidth=0.7, linestyle="--", zorder=0)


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


def finish(figure: Figure, style: Style, title: str) -> Figure:
    """With each label of a line that has points once in the legend."""
    drawn = (line for axes in figure.axes for line in axes.lines if np.size(line.get_xdata()))
    lines = {str(line.get_label()): line for line in drawn}
    legend = [line for label, line in lines.items() if not label.startswith("_child")]
    return style.finish(figure, title, legend)


def name_points(axes: Axes, points: Sequence[tuple[str, Point]]) -> None:
    """In a finished figure, write each name once, beside one of its points, if there is room."""
    pixels = axes.transData.transform([point for _, point in points])
    scale, taken = axes.figure.dpi / 72, list[Bbox]()
    for name in dict.fromkeys(name for name, _ in points if name):
        probe = axes.text(0, 0, name, size=_NAME_SIZE)
        width, height = probe.get_window_extent().size
        probe.remove()
        anchors = [point for own, point in points if own == name]
        for (dx, dy), point in itertools.product(_OFFSETS, anchors):
            x, y = axes.transData.transform(point) + scale * np.array([dx, dy])
            box = Bbox.from_bounds(x - width * (dx < 0), y - height / 2, width, height)
            crowded = box.padded(2.5 * scale).count_contains(pixels) or box.count_overlaps(taken)
            if axes.bbox.count_contains(box.corners()) == 4 and not crowded:
                taken.append(box)
                _annotate(axes, name, point, (dx, dy))
                break


def _annotate(axes: Axes, name: str, point: Point, offset: Point) -> None:
    leftwards = offset[0] < 0
    line = {"arrowstyle": "-", "linewidth": 0.3, "shrinkA": 0, "relpos": (leftwards, 0.5)}
    place: dict[str, Any] = {"ha": "right" if leftwards else "left", "va": "center"}
    axes.annotate(
        name, point, offset, textcoords="offset points", size=_NAME_SIZE, arrowprops=line, **place
    )
