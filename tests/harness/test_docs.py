"""The published times are those of `results.json`, and the code sizes those of the source."""

import itertools
import statistics

import pytest
from pypdfium2 import PdfDocument

from dslbench.cases import all_cases
from dslbench.cli import main
from dslbench.experiments import NAMES
from dslbench.experiments.code import measure_all
from dslbench.report.code_views import code_sets
from dslbench.report.comparing import Comparison
from dslbench.report.moe_views import Point, moe_runs
from dslbench.report.sparse_views import final_losses, gather_runs, training_runs
from dslbench.report.statistics import geometric_mean, seconds
from dslbench.report.sweep_views import sweeps, written
from dslbench.report.views import compare, memory_overhead, model_runs, suites, tokens_per_second
from dslbench.results import DIRECTIONS, FORWARD, Results, passed
from ops import BASELINE, TIERS
from tests.support import COMPLETE_DSLS, DSLS, ROOT

RESULTS = Results.load(ROOT / "docs/h100")
SUITES = suites(RESULTS)
TASKS = {f"{suite.size}-{task.operator}": task for suite in SUITES for task in suite.tasks}
SHOWN = [*COMPLETE_DSLS, "helion"]
PAGE, README = ((ROOT / name).read_text("utf-8") for name in ("docs/results.md", "README.md"))
DASH, TIMES = "\N{EN DASH}", "\N{MULTIPLICATION SIGN}"


def cells(*values):
    return f"| {' | '.join(map(str, values))} |"


def microseconds(record):
    return f"{1e6 * seconds(record):.1f}" if passed(record) else DASH


def ratio(found):
    return f"{found.value:.2f}" if found else DASH


def test_every_experiment_is_there_and_no_check_failed():
    assert {record["experiment"] for record in RESULTS.records.values()} == set(NAMES)
    others = {(r["backend"], r["status"]) for r in RESULTS.records.values() if not passed(r)}
    assert others == {("helion", "unsupported")}
    assert not any(run.get("warnings") for run in RESULTS.runs)


def test_a_fresh_checkout_rebuilds_the_published_report(tmp_path, monkeypatch):
    monkeypatch.setattr("dslbench.report.writing.typeset", lambda _: None)
    monkeypatch.chdir(tmp_path)
    assert main(["report"]) == 0
    assert "H100" in (tmp_path / "results/h100/report.md").read_text("utf-8")
    figures = map(PdfDocument, tmp_path.glob("results/h100/*.pdf"))
    text = " ".join(figure[0].get_textpage().get_text_range() for figure in figures)
    assert "10M" in text
    assert "$" not in text


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_an_operators_times(task):
    if task.copy:
        ratios = (ratio(task.against_copy(backend)) for backend in (*SHOWN, BASELINE))
        assert cells(microseconds(task.copy), *ratios) in PAGE
    columns = [*itertools.product(SHOWN, TIERS), (BASELINE, "eager"), (BASELINE, "compiled")]
    assert cells(*(microseconds(task.records[c]) for c in columns if c in task.records)) in PAGE
    if liger := task.of("liger", "tuned"):
        times = liger, task.of("triton", "tuned")
        assert cells(*map(microseconds, times), ratio(compare(*times))) in PAGE


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_the_code_sizes(direction):
    def sizes(record):
        return "{tokens} ({own_tokens})".format(**record["metrics"]) if passed(record) else DASH

    dsls = SHOWN if direction == FORWARD else COMPLETE_DSLS
    if missing := set(dsls) - set(DSLS):
        pytest.skip(f"needs {missing}")
    tiers = code_sets(measure_all([*all_cases()], dsls, [direction]))
    rows = [[code.operators[name] for code in tiers] for name in tiers[0].operators]
    rows += [[code.totals[place].records for code in tiers] for place in (0, -1)]
    lines = [cells(*(sizes(tier.get(dsl)) for tier in row for dsl in dsls)) for row in rows]
    assert not [line for line in lines if line not in PAGE]
    for totals in rows[-1]:
        assert cells(*(totals[dsl]["metrics"]["tokens"] for dsl in dsls)) in README


@pytest.mark.parametrize("tier", TIERS)
def test_the_headlines(tier):
    core = [task for task in SUITES[0].tasks if task.core]
    means = [
        ratio(geometric_mean([compare(task.best_pytorch, task.of(dsl, tier)) for task in core]))
        for dsl in SHOWN
    ]
    assert cells(f"ten core tasks, {tier}", *means) in PAGE
    assert cells(*(mean + TIMES for mean in means)) in README


def test_attentions_backward_against_flash_attention():
    task = TASKS["paper-scaled_dot_product_attention_backward"]
    flash = task.yardsticks["flash"]
    ratios = [ratio(compare(flash, task.of(dsl, "tuned"))) for dsl in COMPLETE_DSLS]
    assert cells("FlashAttention-2", microseconds(flash), *ratios) in PAGE
    default = (ratio(compare(task.best_pytorch, task.of(dsl, "tuned"))) for dsl in COMPLETE_DSLS)
    assert cells(*(one + TIMES for one in default)) in README


@pytest.mark.parametrize("run", moe_runs(RESULTS), ids=lambda run: run.name)
def test_a_mixture_of_experts(run):
    def times(task):
        return (microseconds(task.of(backend, "tuned")) for backend in run.backends)

    for point, task in run.device.items() if run.tokens == 1024 else ():
        speedups = [ratio(run.speedup(point, dsl)) for dsl in COMPLETE_DSLS]
        assert cells(*point.words, *times(task), *speedups) in PAGE
        if (run.block, *point) == ("qwen3", "block_forward", "fused", "even"):
            assert cells(*(speedup + TIMES for speedup in speedups)) in README
    for part in "block_forward", "block_backward":
        task = run.elapsed[point := Point(part, "fused", "even")]
        speedups = (ratio(run.over_loop(point, dsl)) for dsl in COMPLETE_DSLS)
        loop = microseconds(task.of("loop", "eager"))
        assert cells(run.tokens, *times(task), loop, *speedups) in PAGE


def test_two_runs_of_the_same_code_call_few_cases_changed():
    comparison = Comparison(RESULTS, Results.load(ROOT / "docs/h100/repeat.json"))
    changed = [change for change in comparison.changes if change.verdict]
    assert not comparison.differences
    assert len(changed) <= len(comparison.changes) / 20
    assert f"calls {len(changed)} of {len(comparison.changes)} cases changed" in PAGE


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
    speeds = (tokens_per_second(run.records[dsl, 128]) for dsl in SHOWN)
    assert cells(*(f"{speed:.0f}" for speed in speeds)) in README


def test_the_selective_mlp():
    (run,) = gather_runs(RESULTS)
    for active in run.counts:
        speedups = (f"{run.speedup(active, backend).value:.2f}" for backend in run.selective)
        assert cells(active, f"{active / run.neurons:.1%}", *speedups) in PAGE
    tenths = (run.speedup(round(run.neurons / 10), dsl).value for dsl in COMPLETE_DSLS)
    assert cells(*(f"{tenth:.1f}{TIMES}" for tenth in tenths)) in README


@pytest.mark.parametrize("run", training_runs(RESULTS), ids=lambda run: run.name)
def test_training(run):
    for (width, backend), seeds in run.seeds.items():
        speed = f"{1e3 * seconds(seeds[0]):.2f} | {run.speedup(width, backend).value:.3f}"
        (line,) = (line for line in PAGE.splitlines() if f"| {speed} |" in line)
        for losses in zip(*map(final_losses, seeds), strict=True):
            assert f"| {statistics.mean(losses):.3f} " in line
