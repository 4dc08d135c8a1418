"""What line and scatter charts share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from dslbench.report.style import Look, Style


def pen(look: Look) -> dict[str, Any]:
    return {"color": look.colour, "linestyle": look.dash, "marker": look.marker, "markersize": 3.5}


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
    """With each label of a line once in the legend."""
    lines = {str(line.get_label()): line for axes in figure.axes for line in axes.lines}
    legend = [line for label, line in lines.items() if not label.startswith("_child")]
    return style.finish(figure, title, legend)
