"""`--sizes models`: many calls of one operator, their mean and their worst case."""

import pytest
import torch

from dslbench.cases import models
from dslbench.cases.catalog import case_named
from dslbench.experiments import chapters
from dslbench.report.comparison import Comparison
from dslbench.results.store import Results
from ops import TIERS
from ops.shared.binding.catalog import check_call
from tests.harness.reading import needs_latex, row, typeset, write_report
from tests.harness.samples import RUN, operator_record
from tests.support import ROOT

SLOWEST = "mm, Llama 3.1 8B, batch 256, QKV"


@pytest.fixture
def jobs(on_a_gpu):
    call = "--experiments ops --sizes models --backends triton torch"
    return on_a_gpu(*call.split()).plan()


@pytest.fixture
def results(jobs):
    """Triton takes half of PyTorch's time, but twice that in one call."""

    def measured(entry):
        ours = 200 if entry.name == SLOWEST else 50
        time = {"triton": ours, "torch": 100, "flash": 150}[entry.backend]
        return operator_record("mm", "torch", "", time).but(**dict(entry.given()))

    made = Results([RUN])
    made.add(measured(entry) for job in jobs for entry in job.entries)
    return made


def test_every_call_is_planned_is_valid_and_fits_24_gb(jobs):
    found = [case_named(job.entries[0].operator, "models", job.entries[0].call) for job in jobs]
    assert sorted(map(id, found)) == sorted(map(id, models.CASES))
    assert f"| {len(found)} calls of public models" in (ROOT / "docs/commands.md").read_text()
    assert max(job.least_bytes for job in jobs) < 6e9
    for case in found:
        blank = case.arguments(lambda *size: torch.zeros(size, device="meta"), *case.full)
        check_call(case.operator, *blank, **case.options)


def test_the_summary_has_the_mean_and_the_worst_case(results, tmp_path, text_only):
    latex = write_report(results, tmp_path)
    assert row(latex, "ratios-tuned-bfloat16-models}", SLOWEST) == ["0.50 [0.50, 0.50]"]
    summary = (tmp_path / "tables/summary.tex").read_text()
    means = row(summary, "summary", r"\textbf{forward, models, bfloat16, tuned: all 36}")
    # 2 ** (34 / 36). The slow call is resampled from none to three times.
    assert means == ["Triton", "1.92 [1.92, 1.92]", "[1.78, 2.00]", "0.50"]
    assert r"TritonTunedModelsBfloatWorst}{0.50}" in (tmp_path / "numbers.tex").read_text()


def test_compare_tells_the_calls_apart(results):
    changes = Comparison(results, results, chapters()).changes
    assert len({change.record.title for change in changes}) == len(results.records)


@needs_latex
def test_the_tables_fit_the_page(results, tmp_path, text_only):
    write_report(results, tmp_path)
    assert "ResNet-50, stem" in typeset(tmp_path, "performance_evaluation.tex")


def test_they_are_in_a_run_that_names_no_experiments(on_a_gpu):
    def sizes(*arguments):
        jobs = on_a_gpu("--ops", "mm", "--backends", "torch", *arguments).plan()
        return {job.entries[0].size for job in jobs if job.experiment == "ops"}

    assert sizes() == {"paper", "models"}
    assert sizes("--experiments", "ops") == {"paper"}
    assert sizes("--sizes", "odd") == {"odd"}


@pytest.mark.parametrize(
    ("call", "rounds", "tiers", "runs", "steps"),
    [
        ("", 6, {"tuned"}, [3, 1, 1], 25),
        ("--experiments ops generate train --sizes paper models", 12, {*TIERS}, [3, 3, 3], 500),
        (
            "--rounds 8 --models-tiers plain --most-timed-tokens 1024 --train-steps 70",
            *(8, {"plain"}, [3, 2, 1], 70),
        ),
    ],
)
def test_a_whole_run_repeats_less_unless_it_is_told(call, rounds, tiers, runs, steps, on_a_gpu):
    request = on_a_gpu("--ops", "mm", "--backends", "triton", *call.split())
    options = {experiment.name: own for experiment, own in request.options.items()}
    entries = [one for job in request.plan() if job.experiment == "ops" for one in job.entries]
    assert {one.variant for one in entries if one.size == "models"} == tiers
    assert {one.variant for one in entries if one.size == "paper"} == {*TIERS}
    assert list(map(options["generate"].runs, (128, 512, 2048))) == runs
    assert (request.settings.rounds, options["train"].steps) == (rounds, steps)


def test_the_host_table_has_the_languages_own_launcher(results, tmp_path, text_only):
    for record in results.records.values():
        record.unplanned_host_seconds = 90e-6 if record.backend == "triton" else None
    latex = write_report(results, tmp_path)
    assert row(latex, "host-bfloat16-models}", SLOWEST) == ["30 (90)", "30 (90)", "30", "30"]
