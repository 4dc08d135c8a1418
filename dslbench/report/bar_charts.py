"""Bar charts of code size, times, speed-ups and generation."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.transforms import offset_copy

from dslbench.report.latex import number, slug
from dslbench.report.line_charts import Drawings
from dslbench.report.looks import Look, Style
from dslbench.report.moe_views import MoeRun
from dslbench.report.paper import Paper
from dslbench.report.statistics import seconds
from dslbench.report.sweep_views import Sweep, written
from dslbench.report.views import (
    INTERPRETER_NOTE,
    Column,
    ModelRun,
    Suite,
    Task,
    baseline_name,
    by_direction,
    compare,
    group,
    labels,
    tokens_per_second,
)
from dslbench.results import Record, passed, row_name
from ops import BASELINE, TIERS

# In inches. With its title and legend, a figure fits a page.
_BAR, _TALLEST = 0.088, 7.3
_NAME_ROWS = 2
_NARROWEST_PANEL = 2.1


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
    format: Callable[[float], str] = number


def drawings(paper: Paper, style: Style) -> Drawings:
    for chart in _charts(paper):
        drawn = chart._replace(series=[s for s in chart.series if any(v != "" for v in s.values)])
        for page, panels in enumerate(_pages(drawn, style) if drawn.series else [], start=1):
            name = chart.name + f"_{page}" * (page > 1)
            yield name, functools.partial(_draw, drawn, panels, style)


def _charts(paper: Paper) -> Iterator[Chart]:
    yield from itertools.starmap(_code_size, by_direction(paper.code).items())
    for suite in paper.suites:
        yield _times(suite)
        if suite.compared:
            yield _speedups(suite)
    yield from map(_generation, paper.model_runs)
    yield from (_sweep_speedups(sweep) for sweep in paper.sweeps if sweep.compared)
    for run in paper.moe_runs:
        yield from _moe(run)


def _value(record: Record | None, figure: Callable[[Record], float]) -> float | str:
    if record is None:
        return ""
    return figure(record) if passed(record) else record["status"]


def _code_size(direction: str, records: list[Record]) -> Chart:
    found = group(records, "operator", "backend", "variant")
    operators = list(dict.fromkeys(record["operator"] for record in records))

    def tokens(*key: str) -> float | str:
        return _value(found[key][0] if key in found else None, lambda r: r["metrics"]["tokens"])

    series = [
        Series(
            f"{label}, {tier}", dsl, [tokens(op, dsl, tier) for op in operators], tier == "plain"
        )
        for dsl, label in labels(records).items()
        for tier in TIERS
    ]
    axis = "Tokens, with helpers (fewer is better)"
    name = row_name("code_size", direction)
    return Chart(name, f"Code size, {direction}", axis, operators, series, format="{:.0f}".format)


def _time_series(view: Suite | MoeRun, tasks: list[Task], clock: str) -> tuple[str, list[Series]]:
    """With the title of their axis."""
    scale, axis = (1e6, f"{clock} time in µs (less is better)")
    if view.interpreted:
        scale, axis = (1e3, f"Time in ms. {INTERPRETER_NOTE}")

    def times(column: Column) -> list[float | str]:
        return [_value(task.records.get(column), lambda r: scale * seconds(r)) for task in tasks]

    return axis, [
        Series(
            f"{view.labels[backend]}, {variant}",
            backend,
            times((backend, variant)),
            hollow=variant in ("plain", "eager"),
        )
        for backend, variant in view.columns
    ]


def _times(suite: Suite) -> Chart:
    axis, series = _time_series(suite, suite.tasks, "Device")
    operators = [task.operator for task in suite.tasks]
    name = f"operator_times_{suite.name}"
    return Chart(name, f"Operator times ({suite.setting})", axis, operators, series)


def _speedup(task: Task, baseline: str, dsl: str, tier: str) -> float | str:
    record = task.of(dsl, tier)
    if ratio := compare(task.of(baseline, tier), record):
        return ratio.value
    return "no baseline" if passed(record) else _value(record, seconds)


def _speedups(suite: Suite) -> Chart:
    series = [
        Series(
            f"{suite.labels[dsl]}, {f'against {tier}' if dsl == BASELINE else tier}",
            dsl,
            [_speedup(task, suite.baseline, dsl, tier) for task in suite.tasks],
            hollow=tier == "plain",
        )
        for dsl in suite.compared
        for tier in TIERS
    ]
    operators = [task.operator for task in suite.tasks]
    return _against_baseline("operator", suite, operators, series)


def _sweep_speedups(sweep: Sweep) -> Chart:
    def speedups(dsl: str) -> list[float | str]:
        mean = sweep.mean_speedup(dsl)
        by_shape = (_speedup(p, sweep.baseline, dsl, "tuned") for p in sweep.points.values())
        return [*by_shape, mean.value if mean else "incomplete"]

    series = [Series(sweep.labels[dsl], dsl, speedups(dsl)) for dsl in sweep.compared]
    groups = [*map(written, sweep.points), "Geometric mean"]
    return _against_baseline("sweep", sweep, groups, series)


def _moe(run: MoeRun) -> Iterator[Chart]:
    groups, name = [task.name for task in run.elapsed.values()], run.name
    axis, series = _time_series(run, list(run.elapsed.values()), "Elapsed")
    yield Chart(f"moe_times_{name}", f"Mixture of experts ({run.setting})", axis, groups, series)
    if run.compared:
        series = [
            Series(
                run.labels[dsl],
                dsl,
                [_speedup(t, run.baseline, dsl, "tuned") for t in run.device.values()],
            )
            for dsl in run.compared
        ]
        yield _against_baseline("moe", run, groups, series)


def _against_baseline(
    kind: str, view: Suite | Sweep | MoeRun, groups: list[str], series: list[Series]
) -> Chart:
    baseline = baseline_name(view.labels, view.baseline)
    return Chart(
        f"{kind}_speedups_{view.name}",
        f"Speed against {baseline} ({view.setting})",
        f"Time of {baseline} ÷ the backend's (more is better)",
        groups,
        series,
        line=1,
        format="{:.2f}".format,
    )


def _generation(run: ModelRun) -> Chart:
    series = [
        Series(
            label,
            backend,
            [_value(run.records.get((backend, n)), tokens_per_second) for n in run.lengths],
        )
        for backend, label in run.labels.items()
    ]
    axis = f"Tokens/s. {INTERPRETER_NOTE}" if run.interpreted else "Tokens/s (more is better)"
    name = f"generation_{slug(run.model)}_{run.dtype}_{run.loop}"
    lengths = [f"{length} new tokens" for length in run.lengths]
    return Chart(name, f"Greedy generation ({run.setting})", axis, lengths, series)


def _pages(chart: Chart, style: Style) -> list[list[range]]:
    """The groups in each panel of each figure. Panels stand side by side, to fit a page."""
    groups = len(chart.groups)
    most = max(int(_TALLEST / _group_height(chart)), 1)
    panels = math.ceil(groups / most)
    size = math.ceil(groups / panels)
    cuts = [range(start, min(start + size, groups)) for start in range(0, groups, size)]
    across = max(int(style.inches / _NARROWEST_PANEL), 1)
    return [cuts[start : start + across] for start in range(0, len(cuts), across)]


def _group_height(chart: Chart) -> float:
    return _BAR * (len(chart.series) + _NAME_ROWS)


def _paint(look: Look, hollow: bool) -> dict[str, Any]:
    face, lines = ("white", look.colour) if hollow else (look.colour, "white")
    return {
        "facecolor": face,
        "edgecolor": look.colour,
        "hatch": look.hatch,
        "hatchcolor": lines,
        "linewidth": 0.7,
    }


def _draw(chart: Chart, panels: list[range], style: Style) -> Figure:
    figure = style.figure(1.4 + _group_height(chart) * len(panels[0]))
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
    legend = [Patch(label=s.label, **paint) for s, paint in zip(chart.series, paints, strict=True)]
    return style.finish(figure, chart.title, legend)


def _fill(axes: Axes, chart: Chart, groups: range, paints: list[dict[str, Any]]) -> None:
    """A collection for each series, and bare texts: `barh` and `bar_label` take twice as long."""
    beside = offset_copy(axes.transData, axes.get_figure(root=True), x=2, units="points")
    write = functools.partial(axes.text, transform=beside, in_layout=False)
    bars: list[list[Any]] = [[] for _ in chart.series]
    for place, index in enumerate(groups):
        y: float = place * (len(chart.series) + _NAME_ROWS)
        write(0, y - 0.15, chart.groups[index], size=7)
        for series, own in zip(chart.series, bars, strict=True):
            if (value := series.values[index]) == "":
                continue
            width, text = (0, value) if isinstance(value, str) else (value, chart.format(value))
            write(width, y + 0.7, text, size=6, va="center")
            if width:
                own.append([(0, y + 0.33), (width, y + 0.33), (width, y + 1.07), (0, y + 1.07)])
            y += 1
    for own, paint in zip(bars, paints, strict=True):
        axes.add_collection(PolyCollection(own, joinstyle="miter", **paint), autolim=False)
