"""Bar charts of code size, times, speed-ups and generation."""

import itertools
import math
import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from dslbench.report.latex import number, slug
from dslbench.report.moe_views import MoeRun, moe_runs
from dslbench.report.statistics import seconds
from dslbench.report.sweep_views import Sweep, sweeps, written
from dslbench.report.views import (
    INTERPRETER_NOTE,
    Column,
    ModelRun,
    Suite,
    Task,
    by_direction,
    compare,
    group,
    labels,
    model_runs,
    suites,
    tokens_per_second,
)
from dslbench.results import Record, Results, passed, row_name
from ops import BASELINE, TIERS

# In inches. With its title and legend, a figure fits a page.
_BAR, _TALLEST = 0.088, 7.3
_NAME_ROWS = 2
_MOST_PANELS = 3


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


def draw_all(results: Results, colours: dict[str, str]) -> Iterator[tuple[str, Figure]]:
    for chart in _charts(results):
        drawn = chart._replace(series=[s for s in chart.series if any(v != "" for v in s.values)])
        for page, panels in enumerate(_pages(drawn) if drawn.series else [], start=1):
            yield chart.name + f"_{page}" * (page > 1), _draw(drawn, panels, colours)


def _charts(results: Results) -> Iterator[Chart]:
    yield from itertools.starmap(_code_size, by_direction(results.of("code")).items())
    for suite in suites(results):
        yield _times(suite)
        if suite.dsls and BASELINE in suite.labels and not suite.interpreted:
            yield _speedups(suite)
    yield from map(_generation, model_runs(results))
    yield from (_sweep_speedups(sweep) for sweep in sweeps(results) if sweep.compared)
    for run in moe_runs(results):
        yield from _moe(run)


def _value(record: Record | None, figure: Callable[[Record], float]) -> float | str:
    if record is None:
        return ""
    return figure(record) if passed(record) else record["status"]


def _code_size(direction: str, records: list[Record]) -> Chart:
    found = group(records, "operator", "backend", "variant")
    operators = sorted({record["operator"] for record in records})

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


def _speedup(task: Task, dsl: str, tier: str) -> float | str:
    record = task.of(dsl, tier)
    if ratio := compare(task.best_pytorch, record):
        return ratio.value
    return "no baseline" if passed(record) else _value(record, seconds)


def _speedups(suite: Suite) -> Chart:
    series = [
        Series(
            f"{suite.labels[dsl]}, {tier}",
            dsl,
            [_speedup(task, dsl, tier) for task in suite.tasks],
            hollow=tier == "plain",
        )
        for dsl in suite.dsls
        for tier in TIERS
    ]
    operators = [task.operator for task in suite.tasks]
    return _against_pytorch(f"operator_speedups_{suite.name}", suite.setting, operators, series)


def _sweep_speedups(sweep: Sweep) -> Chart:
    def speedups(dsl: str) -> list[float | str]:
        mean = sweep.mean_speedup(dsl)
        by_shape = (_speedup(point, dsl, "tuned") for point in sweep.points.values())
        return [*by_shape, mean.value if mean else "incomplete"]

    series = [Series(sweep.labels[dsl], dsl, speedups(dsl)) for dsl in sweep.compared]
    groups = [*map(written, sweep.points), "Geometric mean"]
    return _against_pytorch(f"sweep_speedups_{sweep.name}", sweep.setting, groups, series)


def _moe(run: MoeRun) -> Iterator[Chart]:
    groups, name = [task.name for task in run.elapsed.values()], run.name
    axis, series = _time_series(run, list(run.elapsed.values()), "Elapsed")
    yield Chart(f"moe_times_{name}", f"Mixture of experts ({run.setting})", axis, groups, series)
    if run.compared:
        series = [
            Series(run.labels[dsl], dsl, [_speedup(t, dsl, "tuned") for t in run.device.values()])
            for dsl in run.compared
        ]
        yield _against_pytorch(f"moe_speedups_{name}", run.setting, groups, series)


def _against_pytorch(name: str, setting: str, groups: list[str], series: list[Series]) -> Chart:
    return Chart(
        name,
        f"Speed against the faster of eager and compiled PyTorch ({setting})",
        "Best PyTorch's time ÷ the DSL's (more is better)",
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
    name = f"generation_{slug(run.model)[-80:]}_{run.dtype}_{run.loop}"
    lengths = [f"{length} new tokens" for length in run.lengths]
    return Chart(name, f"Greedy generation ({run.setting})", axis, lengths, series)


def _pages(chart: Chart) -> list[list[range]]:
    """The groups in each panel of each figure. Panels stand side by side, to fit a page."""
    groups = len(chart.groups)
    most = max(int(_TALLEST / _group_height(chart)), 1)
    panels = math.ceil(groups / most)
    size = math.ceil(groups / panels)
    cuts = [range(start, min(start + size, groups)) for start in range(0, groups, size)]
    return [cuts[start : start + _MOST_PANELS] for start in range(0, len(cuts), _MOST_PANELS)]


def _group_height(chart: Chart) -> float:
    return _BAR * (len(chart.series) + _NAME_ROWS)


def _draw(chart: Chart, panels: list[range], colours: dict[str, str]) -> Figure:
    figure = Figure(figsize=(7, 1.4 + _group_height(chart) * len(panels[0])))
    styles: list[dict[str, Any]] = [
        {"facecolor": "white" if series.hollow else colour, "edgecolor": colour, "linewidth": 0.7}
        for series in chart.series
        for colour in [colours[series.backend]]
    ]
    step = len(chart.series) + _NAME_ROWS
    (all_axes,) = figure.subplots(1, len(panels), sharex=True, squeeze=False)
    for axes, groups in zip(all_axes, panels, strict=True):
        tops = [step * place for place in range(len(groups))]
        for top, index in zip(tops, groups, strict=True):
            axes.annotate(chart.groups[index], (0, top), (2, 1), textcoords="offset points", size=7)
        for row, (series, style) in enumerate(zip(chart.series, styles, strict=True)):
            values = [series.values[index] for index in groups]
            widths = [0 if isinstance(value, str) else value for value in values]
            bars = axes.barh([top + row + 0.7 for top in tops], widths, 0.75, **style)
            texts = [value if isinstance(value, str) else chart.format(value) for value in values]
            axes.bar_label(bars, texts, padding=2, fontsize=6)
        if chart.line is not None:
            axes.axvline(chart.line, color="#999999", linewidth=0.7, linestyle="--", zorder=0)
        axes.set(yticks=[], ylim=(step * len(panels[0]) - _NAME_ROWS + 0.7, -_NAME_ROWS))
        axes.margins(x=0.08 * len(panels))
    all_axes[len(panels) // 2].set_xlabel(
        textwrap.fill(chart.axis, 60 if len(panels) == 2 else 120)
    )
    figure.suptitle(textwrap.fill(chart.title, 110))
    legend = [Patch(label=s.label, **style) for s, style in zip(chart.series, styles, strict=True)]
    columns = math.ceil(len(legend) / math.ceil(len(legend) / 4))
    figure.legend(handles=legend, loc="outside lower center", ncols=columns)
    return figure
