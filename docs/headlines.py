"""The README's table: each headline in each language, beside its strongest baseline."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from dslbench.experiments.generate import DECODER
from dslbench.experiments.generate.findings import PYTORCHS, speeds_at, strongest_baseline
from dslbench.experiments.ops.breakdown import pools_of
from dslbench.report.markdown import bare_grid
from dslbench.report.paper import Paper
from dslbench.report.statistics import Ratio
from dslbench.report.tables import Table
from dslbench.report.text import TIMES, Number, Text, over_tasks
from dslbench.results.names import DENSE
from ops import BASELINE, TIERS


class Line(NamedTuple):
    title: str
    cells: Mapping[str, Text]
    """By backend."""
    baseline: Text


def headlines(paper: Paper, chapters: Mapping[str, Any]) -> str:
    lines = [
        *_operators(chapters["ops"]),
        _generation(chapters["generate"]),
        _selective(chapters["gather"]),
        *_experts(chapters["moe"]),
    ]
    names = list(chapters["ops"].verdict.of("tuned"))
    rows = [[one.title, *map(one.cells.get, names), one.baseline] for one in lines]
    headers = ["", *(paper.labels[name] for name in names), "Baseline"]
    return bare_grid(Table("headlines", "", headers, [rows]))


def _factor(value: Ratio | float | None) -> Text:
    value = value.value if isinstance(value, Ratio) else value
    return None if value is None else (Number(value, ".2f"), TIMES)


def _means(title: str, means: Mapping[str, Ratio], baseline: str) -> Iterator[Line]:
    cells = {name: (_factor(one), " ", over_tasks(one)) for name, one in means.items()}
    yield Line(title, cells, baseline)
    yield Line("… the worst case", {name: _factor(one.worst) for name, one in means.items()}, "")


def _operators(report: Any) -> Iterator[Line]:
    verdict, paper = report.verdict, report.paper
    for tier in reversed(TIERS):
        standings = verdict.of(tier)
        speeds = {name: one.speed for name, one in standings.items()}
        title = f"Speed on {len(verdict.tasks)} tasks, {tier} kernels"
        yield from _means(title, speeds, paper.baseline_label)
        sizes = {name: _factor(one.size) for name, one in standings.items()}
        yield Line("… the code size", sizes, paper.labels[verdict.unit])
    for pool in pools_of(verdict, report.suites):
        yield from _means(f"Speed on {pool.cases} {pool.noun}", pool.means, paper.baseline_label)


def _generation(report: Any) -> Line:
    (run,) = (one for one in report.runs if one.loop == DECODER)
    speeds = speeds_at(run, min(run.tasks))
    strongest = strongest_baseline(speeds)
    cells = {name: Number(speed, ".0f") for name, speed in speeds.items()}
    model = (
        run.first.model.removeprefix("random:") + " with random weights" * run.first.random_weights
    )
    title = f"Tokens/s of {model}, at batch {len(run.first.strings)}"
    return Line(title, cells, (PYTORCHS[strongest], ": ", cells[strongest]))


def _selective(report: Any) -> Line:
    (mlp,) = report.mlps
    task = mlp.tasks[round(mlp.neurons / 10)]
    cells = {name: _factor(task.ratio(DENSE, name)) for name in mlp.selective}
    title = "An MLP with a tenth of its neurons, over the dense one"
    return Line(title, cells, ("PyTorch's gather: ", cells[BASELINE]))


def _experts(report: Any) -> Iterator[Line]:
    for run, _ in report.runs:
        if run.first.tokens == 1024:
            task = run.tasks["block_forward", "fused", "even"]
            cells = {name: _factor(task.ratio(BASELINE, name)) for name in run.compared}
            title = f"The mixture of experts of {run.first.task}, at {run.first.tokens} tokens"
            yield Line(title, cells, "PyTorch's grouped product")
