"""Horizontal bar charts, with a group of bars for each task. Each row of bars is named."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from dslbench.report.boards import Board, Task
from dslbench.report.chapter import Drawings
from dslbench.report.style import Look, Style
from dslbench.report.tables import INTERPRETER_NOTE
from dslbench.report.text import Number, shortened
from dslbench.results.records import AnyRecord, passed

# In inches. With its title, a figure fits a page.
_BAR, _TALLEST = 0.088, 7.6
_NAME_ROWS = 2
_NARROWEST_PANEL, _LETTER = 1.7, 0.054
_LONGEST_LABEL = 40


class Series(NamedTuple):
    label: str
    backend: str
    values: Sequence[float | str]
    """A string takes the place of a missing bar."""
    hollow: bool = False


class Chart(NamedTuple):
    name: str
    title: str
    axis: str
    groups: Sequence[str]
    series: Sequence[Series]
    line: float | None = None
    spec: str = ""


def drawings(charts: Iterable[Chart], style: Style) -> Drawings:
    found: Drawings = {}
    for chart in charts:
        drawn = chart._replace(series=[s for s in chart.series if any(v != "" for v in s.values)])
        for page, panels in enumerate(_pages(drawn, style) if drawn.series else [], start=1):
            name = chart.name + f"_{page}" * (page > 1)
            found[name] = functools.partial(_draw, drawn, panels, style)
    return found


def bar(record: AnyRecord | None, figure: Callable[[AnyRecord], float]) -> float | str:
    if record is None:
        return ""
    return figure(record) if passed(record) else record.status


def speedups(board: Board, backend: str, tier: str = "tuned") -> Series:
    def value(task: Task) -> float | str:
        if ratio := task.ratio(board.baseline, backend, tier):
            return ratio.value
        record = task.of(backend, tier)
        return "no baseline" if passed(record) else record.status if record else ""

    values = list(map(value, board.tasks.values()))
    return Series(board.marked(backend), backend, values, hollow=tier == "plain")


def times_chart(board: Board, kind: str, title: str, clock: str, groups: Sequence[str]) -> Chart:
    scale, axis = 1e6, f"{clock} time in µs (less is better)"
    if board.interpreted:
        scale, axis = 1e3, f"Time in ms. {INTERPRETER_NOTE}"
    series = []
    for name, variant in board.columns:
        records = (task.records.get((name, variant)) for task in board.tasks.values())
        times = [bar(record, lambda one: scale * one.seconds) for record in records]
        label, hollow = f"{board.marked(name)}, {variant}", variant in ("plain", "eager")
        series.append(Series(label, name, times, hollow))
    return Chart(f"{kind}_times_{board.name}", f"{title} ({board.setting})", axis, groups, series)


def speedups_chart(board: Board, kind: str, groups: Sequence[str], series: list[Series]) -> Chart:
    baseline = board.side(board.baseline)
    title = f"Speed against {baseline} ({board.setting})"
    axis = f"Time of {baseline} ÷ the backend's (more is better)"
    return Chart(f"{kind}_speedups_{board.name}", title, axis, groups, series, line=1, spec=".2f")


def _pages(chart: Chart, style: Style) -> list[list[range]]:
    """The groups in each panel of each figure. Panels stand side by side, to fit a page."""
    groups = len(chart.groups)
    most = max(int(_TALLEST / _group_height(chart)), 1)
    panels = math.ceil(groups / most)
    size = math.ceil(groups / panels)
    cuts = [range(start, min(start + size, groups)) for start in range(0, groups, size)]
    narrowest = max(_NARROWEST_PANEL, _LETTER * max(map(len, chart.groups)))
    across = max(int((style.inches - _LETTER * max(map(len, _labels(chart)))) / narrowest), 1)
    return [cuts[start : start + across] for start in range(0, len(cuts), across)]


def _labels(chart: Chart) -> list[str]:
    return [shortened(series.label, _LONGEST_LABEL) for series in chart.series]


def _group_height(chart: Chart) -> float:
    return _BAR * (len(chart.series) + _NAME_ROWS)


def _paint(look: Look, hollow: bool) -> dict[str, Any]:
    face, lines = ("white", look.colour) if hollow else (look.colour, "white")
    colours = {"facecolor": face, "edgecolor": look.colour, "hatchcolor": lines}
    return {**colours, "hatch": look.hatch, "linewidth": 0.7}


def _draw(chart: Chart, panels: list[range], style: Style) -> Figure:
    figure = style.figure(0.9 + _group_height(chart) * len(panels[0]))
    paints = [_paint(style.looks[series.backend], series.hollow) for series in chart.series]
    step = len(chart.series) + _NAME_ROWS
    (all_axes,) = figure.subplots(1, len(panels), sharex=True, squeeze=False)
    for axes, groups in zip(all_axes, panels, strict=True):
        _fill(axes, chart, groups, paints)
        if chart.line is not None:
            axes.axvline(chart.line, color="#999999", linewidth=0.7, linestyle="--", zorder=0)
        axes.set(yticks=[], ylim=(step * len(panels[0]) - _NAME_ROWS + 0.7, -_NAME_ROWS))
    drawn = (series.values[index] for series in chart.series for index in itertools.chain(*panels))
    longest = max((value for value in drawn if not isinstance(value, str)), default=0)
    all_axes[0].set_xlim(0, (max(longest, chart.line or 0) or 1) * (1 + 0.08 * len(panels)))
    all_axes[0].locator_params("x", nbins=max(int(1.4 * style.inches / len(panels)), 3))
    all_axes[len(panels) // 2].set_xlabel(style.wrap(chart.axis, 0.5 if len(panels) == 2 else 1))
    rows = [
        step * place + row + 0.7 for place in range(len(panels[0])) for row in range(len(paints))
    ]
    all_axes[0].set_yticks(rows, _labels(chart) * len(panels[0]), size=6)
    all_axes[0].tick_params("y", length=0, pad=2)
    return style.finish(figure, chart.title, [])


def _fill(axes: Axes, chart: Chart, groups: range, paints: list[dict[str, Any]]) -> None:
    """A collection for each series, and bare texts: `barh` and `bar_label` take twice as long."""
    beside = offset_copy(axes.transData, axes.get_figure(root=True), x=2, units="points")
    write = functools.partial(axes.text, transform=beside, in_layout=False)
    bars: list[list[Any]] = [[] for _ in chart.series]
    for place, index in enumerate(groups):
        top = place * (len(chart.series) + _NAME_ROWS)
        write(0, top - 0.15, chart.groups[index], size=7)
        for y, (series, own) in enumerate(zip(chart.series, bars, strict=True), start=top):
            if (value := series.values[index]) == "":
                continue
            width = 0 if isinstance(value, str) else value
            text = value if isinstance(value, str) else Number(value, chart.spec)
            write(width, y + 0.7, str(text), size=6, va="center")
            if width:
                own.append([(0, y + 0.33), (width, y + 0.33), (width, y + 1.07), (0, y + 1.07)])
    for own, paint in zip(bars, paints, strict=True):
        axes.add_collection(PolyCollection(own, joinstyle="miter", **paint), autolim=False)
