"""The published figures are those of the published `results.json`."""

import statistics

import pytest

from dslbench.metrics.measure import measure
from dslbench.report import write_report
from dslbench.report.sparse_views import final_losses, gather_runs, training_runs
from dslbench.report.statistics import geometric_mean, seconds
from dslbench.report.views import compare, model_runs, suites, tokens_per_second
from dslbench.results import Results
from ops import TIERS
from tests.support import ROOT

RESULTS = Results.load(ROOT / "docs/h100")
(SUITE,) = suites(RESULTS)
PAGE, README = ((ROOT / name).read_text("utf-8") for name in ("docs/results.md", "README.md"))


def cells(*values):
    return f"| {' | '.join(map(str, values))} |"


def test_every_check_passed_and_the_report_rebuilds(tmp_path):
    assert {record["status"] for record in RESULTS.records.values()} == {"ok"}
    assert "H100" in write_report(RESULTS, tmp_path)


@pytest.mark.parametrize("task", SUITE.tasks, ids=lambda task: task.operator)
def test_an_operators_times_and_tokens(task):
    assert cells(*(f"{1e6 * seconds(task.records[c]):.1f}" for c in SUITE.columns)) in PAGE
    keys = (f"code/{task.operator}/{dsl}/{tier}" for tier in TIERS for dsl in SUITE.dsls)
    counts = ("{tokens} ({own_tokens})".format(**RESULTS.records[key]["metrics"]) for key in keys)
    assert cells(f"`{task.operator}`", *counts) in PAGE


@pytest.mark.parametrize("tier", TIERS)
def test_the_headlines(tier):
    core = [task for task in SUITE.tasks if task.core]
    means, totals = [], []
    for dsl in SUITE.dsls:
        ratios = [compare(task.best_pytorch, task.of(dsl, tier)) for task in core]
        means.append(f"{geometric_mean(ratios).value:.2f}")
        records = (r for r in RESULTS.of("code") if (r["backend"], r["variant"]) == (dsl, tier))
        pieces = {piece["name"]: piece for record in records for piece in record["counted"]}
        totals.append(measure(pieces.values())["tokens"])
    assert cells(f"ten core tasks, {tier}", *means) in PAGE
    assert cells(*(f"{mean}\N{MULTIPLICATION SIGN}" for mean in means)) in README
    assert cells(*totals) in README


def test_generation():
    (run,) = model_runs(RESULTS)
    for record in run.records.values():
        speed, error = tokens_per_second(record), record["logits"]["error"]["rms"]
        assert cells(record["label"], f"{speed:.1f}", f"{error:.3f}") in PAGE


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
