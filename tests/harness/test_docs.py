"""The published times are those of `results.json`, and the code sizes those of the source."""

import statistics

import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

from dslbench.cases import all_cases
from dslbench.cli import main
from dslbench.experiments.code import measure_all
from dslbench.report.code_views import code_sets
from dslbench.report.sparse_views import final_losses, gather_runs, training_runs
from dslbench.report.statistics import geometric_mean, seconds
from dslbench.report.sweep_views import sweeps, written
from dslbench.report.views import compare, memory_overhead, model_runs, suites, tokens_per_second
from dslbench.results import DIRECTIONS, Results
from ops import TIERS
from tests.support import DSLS, ROOT

RESULTS = Results.load(ROOT / "docs/h100")
SUITES = suites(RESULTS)
(SUITE,) = (suite for suite in SUITES if suite.name == "float16_paper")
TASKS = {f"{suite.size}-{task.operator}": task for suite in SUITES for task in suite.tasks}
PAGE, README = ((ROOT / name).read_text("utf-8") for name in ("docs/results.md", "README.md"))


def cells(*values):
    return f"| {' | '.join(map(str, values))} |"


def microseconds(record):
    return f"{1e6 * seconds(record):.1f}"


def test_every_check_passed_and_the_report_rebuilds(tmp_path, monkeypatch):
    texts = []

    def read(figure, *_, **__):
        figure.draw_without_rendering()
        texts.extend(text.get_text() for text in figure.findobj(Text))

    monkeypatch.setattr(Figure, "savefig", read)
    monkeypatch.setattr("dslbench.report.writing.typeset", lambda _: None)
    assert {record["status"] for record in RESULTS.records.values()} == {"ok"}
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    monkeypatch.chdir(tmp_path)
    assert main(["report"]) == 0
    assert "H100" in (tmp_path / "results/h100/report.md").read_text("utf-8")
    assert "10M" in texts
    assert not [text for text in texts if "$" in text]


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_an_operators_times(task):
    if task.copy:
        ratios = (f"{task.against_copy(backend).value:.2f}" for backend in SUITE.labels)
        assert cells(microseconds(task.copy), *ratios) in PAGE
    assert cells(*(microseconds(task.records[c]) for c in SUITE.columns)) in PAGE


def test_the_code_sizes():
    def sizes(records):
        return ("{tokens} ({own_tokens})".format(**record["metrics"]) for record in records)

    sets, lines = code_sets(measure_all([*all_cases()], DSLS, DIRECTIONS)), []
    for direction in DIRECTIONS:
        tiers = [code for code in sets if code.direction == direction]
        columns = [(code, dsl) for code in tiers for dsl in SUITE.dsls]
        for name in tiers[0].operators:
            lines.append(cells(f"`{name}`", *sizes(code.operators[name][d] for code, d in columns)))
        lines.append(cells("Total", *sizes(code.totals[0].records[d] for code, d in columns)))
    for code in sets[: len(TIERS)]:
        lines.append(cells(code.tier, *sizes(code.totals[-1].records.values())))
    missing = [line for line in lines if line not in PAGE]
    for code in sets:
        line = cells(*(code.totals[0].records[dsl]["metrics"]["tokens"] for dsl in SUITE.dsls))
        missing += [f"README: {line}"] * (line not in README)
    assert not missing, "\n".join(missing)


@pytest.mark.parametrize("tier", TIERS)
def test_the_headlines(tier):
    core = [task for task in SUITE.tasks if task.core]
    means = []
    for dsl in SUITE.dsls:
        ratios = [compare(task.best_pytorch, task.of(dsl, tier)) for task in core]
        means.append(f"{geometric_mean(ratios).value:.2f}")
    assert cells(f"ten core tasks, {tier}", *means) in PAGE
    assert cells(*(f"{mean}\N{MULTIPLICATION SIGN}" for mean in means)) in README


def test_attentions_backward_against_flash_attention():
    task = TASKS["paper-scaled_dot_product_attention_backward"]
    flash = task.yardsticks["flash"]
    ratios = [f"{compare(flash, task.of(dsl, 'tuned')).value:.2f}" for dsl in SUITE.dsls]
    assert cells("FlashAttention-2", microseconds(flash), *ratios) in PAGE
    assert cells(*(f"{ratio}\N{MULTIPLICATION SIGN}" for ratio in ratios)) in README


@pytest.mark.parametrize("sweep", sweeps(RESULTS), ids=lambda sweep: sweep.name)
def test_a_sweep(sweep):
    for shape, point in sweep.points.items():
        records = [*(point.of(dsl, "tuned") for dsl in sweep.compared), point.best_pytorch]
        lines = (line for line in PAGE.splitlines() if line.startswith(cells(written(shape))))
        assert any(cells(*map(microseconds, records)) in line for line in lines)
    means = (f"{sweep.mean_speedup(dsl).value:.2f}" for dsl in sweep.compared)
    assert cells(f"`{sweep.operator}`", sweep.direction, *means) in PAGE


def test_generation():
    (run,) = model_runs(RESULTS)
    for record in run.records.values():
        figures = (
            f"{tokens_per_second(record):.1f}",
            f"{1e3 * record['prefill_seconds']:.1f}",
            f"{record['steps_per_second']:.1f}",
            f"{record['bytes_per_second'] / 1e9:.0f} ({record['share_of_ceiling']:.0%})",
            f"{record['peak_bytes'] / 1e9:.2f} (+{memory_overhead(record):.1%})",
            f"{record['startup_seconds']:.1f}",
            f"{record['logits']['error']['rms']:.3f}",
        )
        assert cells(record["label"], *figures) in PAGE
    speeds = (tokens_per_second(run.records[dsl, 128]) for dsl in SUITE.dsls)
    assert cells(*(f"{speed:.0f}" for speed in speeds)) in README


def test_the_selective_mlp():
    (run,) = gather_runs(RESULTS)
    for active in run.counts:
        speedups = (f"{run.speedup(active, backend).value:.2f}" for backend in run.selective)
        assert cells(active, f"{active / run.neurons:.1%}", *speedups) in PAGE


@pytest.mark.parametrize("run", training_runs(RESULTS), ids=lambda run: run.name)
def test_training(run):
    for (width, backend), seeds in run.seeds.items():
        speed = f"{1e3 * seconds(seeds[0]):.2f} | {run.speedup(width, backend).value:.3f}"
        (line,) = (line for line in PAGE.splitlines() if f"| {speed} |" in line)
        for losses in zip(*map(final_losses, seeds), strict=True):
            assert f"| {statistics.mean(losses):.3f} " in line
