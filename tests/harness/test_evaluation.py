"""What `paper/` claims."""

import re

import numpy as np
import pytest

from dslbench.cli import main
from dslbench.experiments.ops import verdict
from dslbench.experiments.ops.report import Report
from dslbench.report.boards import common
from dslbench.report.choices import Choices
from dslbench.report.paper import Paper
from dslbench.report.statistics import geometric_mean, ratio_of
from dslbench.report.text import listed
from dslbench.results.provenance import Git
from dslbench.results.store import Results
from tests.harness.reading import macros, row, write_report
from tests.harness.runs import OPERATORS, RUNS, SPEEDUPS, counted, only, timed, whole, with_copies
from tests.harness.samples import RUN, generation_record, gpu_results, operator_record


@pytest.fixture
def evaluation(tmp_path, text_only):
    """Write the report, and return the section's text with the values of its macros."""

    def evaluation(results, choices=None):
        write_report(results, tmp_path, choices)
        values, text = macros(tmp_path), (tmp_path / "paper/evaluation.tex").read_text()
        text = re.sub(r"\\(dsl[A-Z]\w*)\{\}", lambda found: values[found[1]], text)
        return text.replace(r"$\times$", "x").replace("\n", " ")

    return evaluation


def table(folder, name, start):
    return row((folder / f"paper/tables/{name}.tex").read_text(), f"dsl-{name}", start)


def mean_of(values):
    return geometric_mean([ratio_of((value,) * 2, (1.0,) * 2, paired=True) for value in values])


def test_a_mean_has_its_interval_over_tasks_and_its_worst_case():
    mean = mean_of([1, 1, 1, 1, 32])
    assert (mean.value, *mean.interval, mean.worst.value) == pytest.approx((2, 2, 2, 1))
    # The outlier is drawn never in 33% of the samples, and more than three times in 0.7%.
    assert mean.interval_over_tasks == pytest.approx((1, 8))
    assert mean_of([1, 32, 1, 1, 1]).interval_over_tasks == mean.interval_over_tasks
    assert mean_of([1, 2, 3, 4]).interval_over_tasks is None


def test_the_interval_over_ten_tasks_holds_the_true_mean_nine_times_in_ten():
    samples = np.random.default_rng(0).lognormal(0, 0.2, (300, 10))
    held = [low <= 1 <= high for low, high in (mean_of(s).interval_over_tasks for s in samples)]
    assert 0.86 < np.mean(held) < 0.95


def test_the_claims(evaluation, tmp_path):
    text = evaluation(whole())
    for claim in (
        "on the same 6 tasks",
        "tuned kernels' speed-up over best PyTorch ranges from 1.00x (NineToothed) to 2.00x",
        "plain kernels' speed-up over best PyTorch ranges from 0.50x (NineToothed) to 1.00x",
        "for 2.00x the speed",
        "The worst tuned case is add in NineToothed, at 0.50x",
        "includes parity for NineToothed, and lies above parity for Triton",
        "The fastest, Triton, leads NineToothed by 2.00x [2.00, 2.00].",
        "Without the most favourable task, softmax, the tuned speed-up is 0.87 to 1.74x",
        "ranges from 32 tokens/s (NineToothed) to 64 tokens/s (Triton)",
        "0.25 to 0.50x the speed of the strongest baseline, eager PyTorch",
        "over the dense MLP is 8.00x (Triton). PyTorch's own gather reaches 2.00x",
        "over a dense one is 1.25x (Triton)",
    ):
        assert claim in text
    assert table(tmp_path, "verdict", "tuned")[:4] == ["Triton", "2.00", "[1.41, 2.83]", "1.00"]
    assert table(tmp_path, "operators", "softmax")[1:] == [
        *("100.0", "2.00 (1.00)", r"\textbf{4.00} (2.00)")
    ]
    found = macros(tmp_path)
    for name in "dslSpeedupTritonTunedCore", "dslVerdictSpeedupTritonTuned":
        ends = "", "TasksLow", "TasksHigh", "Worst"
        assert [found[name + end] for end in ends] == ["2.00", "1.41", "2.83", "1.00"]


def test_all_who_share_the_end_of_a_range_are_named(evaluation):
    results = timed({"triton": (2,) * 6, "ninetoothed": (1,) * 6})
    own = [one for one in results.records.values() if one.backend == "triton"]
    results.add(one.but(backend="helion", label="Helion") for one in own)
    assert "ranges from 1.00x (NineToothed) to 2.00x (Helion and Triton)" in evaluation(results)


def test_a_lead_that_hangs_on_one_task_is_not_claimed(evaluation):
    text = evaluation(timed({"triton": (1, 1, 1, 1, 1, 2), "ninetoothed": (1,) * 6}))
    assert re.search(r"by 1.12x \[1.00, \S+\], which does not settle their order", text)


def test_no_claim_rests_on_pytorchs_arithmetic(evaluation, tmp_path):
    results = whole()
    results.add([operator_record("mm", "triton", "tuned", 1, pytorch_ops=["mm"])])
    text = evaluation(results)
    assert "tuned kernels' speed-up over best PyTorch is 1.00x (NineToothed)" in text
    assert r"\ddagger" in table(tmp_path, "verdict", "tuned")[1]


def test_a_task_that_one_language_fails_leaves_every_mean(evaluation, tmp_path):
    results = whole()
    results.add([operator_record("softmax", "ninetoothed", "plain", 1).but(status="failed")])
    text = evaluation(results)
    assert "the same 5 tasks" in text
    assert "That leaves out softmax" in text
    assert "1 failed (NineToothed)" in text
    assert table(tmp_path, "verdict", "tuned")[:2] == ["Triton", "1.74"]
    assert table(tmp_path, "operators", "softmax")[2] == r"2.00 (\emph{failed})"


def test_a_backend_with_few_tasks_narrows_nothing(evaluation):
    text = evaluation(with_copies(whole(), ["Few"], lambda r: getattr(r, "operator", "") == "mm"))
    assert "the same 6 tasks" in text
    assert "We leave out Few" in text
    assert common({"all": "abcdef", "most": "bcde", "few": "b", "others": "xyz"}) == list("bcde")
    assert common({}) == []


def test_the_common_totals_cover_the_same_operators(evaluation, tmp_path):
    def in_softmax(one):
        return (one.backend, one.operator) == ("ninetoothed", "softmax")

    evaluation(
        only(Results([RUN], {one.key: one for one in counted()}), lambda r: not in_softmax(r))
    )
    found = macros(tmp_path)
    assert (found["dslTokensTritonPlainCases"], found["dslTokensNinetoothedPlainCases"]) == (
        "6",
        "5",
    )
    assert found["dslTokensTritonPlainCommonCases"] == found["dslCommonOperators"] == "5"
    assert int(found["dslTokensTritonPlainCommon"]) < int(found["dslTokensTritonPlain"])
    assert found["dslTokensNinetoothedPlainCommon"] == found["dslTokensNinetoothedPlain"]
    parts = [found[f"dsl{part}TokensTritonPlainCommon"] for part in ("Kernel", "Launch")]
    assert table(tmp_path, "code", "Triton")[:2] == parts


def test_the_threats_follow_the_runs_facts(evaluation):
    results = timed()
    assert "The results come from 1 run. " in evaluation(results)
    for commit in "ab":
        environment = RUN.environment.but(git=Git(commit=commit, dirty=commit == "b"))
        settings = {"tuning_budget": 3, "unavailable": [["mine", "no compiler"]]}
        results.begin_run(RUN.but(environment=environment, settings=settings, warnings=["Hot."]))
        results.add([generation_record("triton", 1, model=commit)])
    text = evaluation(results)
    for fact in (
        "3 runs at 2 commits",
        "uncommitted",
        "throttled",
        "at most 3 candidates",
        "use mine",
    ):
        assert fact in text


@pytest.mark.parametrize(("steps", "warned"), [(500, False), (50, True)])
def test_a_short_training_is_a_threat(steps, warned, evaluation):
    results = gpu_results()
    own = [one for one in results.records.values() if one.experiment == "train"]
    results.add(one.but(recipe=one.recipe.but(steps=steps)) for one in own)
    assert ("We train for only" in evaluation(results)) == warned


@pytest.mark.parametrize(("experiment", "name"), [("gather", "gather"), ("train", "training")])
@pytest.mark.parametrize(("status", "shown"), [("unsupported", False), ("failed", True)])
def test_only_a_language_that_lacks_a_sparse_experiment_has_no_row(
    experiment, name, status, shown, evaluation, tmp_path
):
    results = with_copies(gpu_results(), ["other"], lambda one: one.experiment == experiment)
    own = [one for one in results.records.values() if one.backend == "other"]
    results.add(one.but(status=status) for one in own)
    evaluation(results)
    assert ("other &" in (tmp_path / f"paper/tables/{name}.tex").read_text()) == shown


def test_the_counts_behind_percentages_are_in_the_captions(tmp_path, text_only):
    results = gpu_results()
    results.records["generate/some/model/bfloat16/128/decoder/triton"].logits.positions = 40
    latex = write_report(results, tmp_path)
    for fact in "at 40 positions", "20.00 GB", "reached 3000 GB/s", "4000 GB/s and 1000 TFLOP/s":
        assert fact in latex
    assert "A block has 8 of them" in latex


def test_a_length_that_is_timed_once_has_no_interval(tmp_path, text_only):
    results = gpu_results()
    own = [one for one in results.records.values() if one.experiment == "generate"]
    results.add(one.but(samples=one.samples[:1]) for one in own)
    latex = write_report(results, tmp_path)
    assert "A single run has no interval." in latex
    assert "inf]" not in latex


def test_a_list_of_names_has_a_bound():
    assert listed(["ab", "cd"]) == "ab, cd"
    assert listed(["ab", "cd", "ef"], room=9) == "ab, cd and 1 more"
    assert len(listed(["x" * 1000] * 1000)) < 220


def test_the_verdict_has_a_point_for_each_language_and_tier_and_no_title():
    report = Report(Paper(whole()))
    figure = verdict.draw(report.verdict, report.style)
    marks = [line.get_xydata()[0] for line in figure.axes[0].lines if len(line.get_xydata()) == 1]
    assert sorted(y for _, y in marks) == pytest.approx([0.5, 1, 1, 2])
    assert [report.sizes.mean(OPERATORS, "triton", "tuned"), 2] == pytest.approx(
        max(marks, key=lambda mark: mark[1])
    )
    assert figure.get_suptitle() == figure.axes[0].get_title() == ""


def test_another_baseline_is_a_point_of_the_verdict(evaluation, tmp_path):
    text = evaluation(whole(), Choices(baseline="triton"))
    assert "tuned kernels' speed-up over Triton is 0.50x (NineToothed)" in text
    assert table(tmp_path, "verdict", "tuned")[:2] == ["Triton", "1.00"]


def test_each_listing_is_a_file(evaluation, tmp_path):
    results = whole()
    results.add([next(iter(counted())).but(operator="../../x", backend="..")])
    evaluation(results)
    folder = tmp_path / "paper/listings"
    plain, tuned = ((folder / f"triton/mm_{tier}.py").read_text() for tier in ("plain", "tuned"))
    assert "def mm_kernel(" in plain
    assert "def accepts(" in tuned
    assert plain.split("\n\n")[0] not in tuned
    assert {path.parent.parent for path in tmp_path.rglob("*.py")} == {folder}


def test_an_authors_own_text_is_kept_and_its_numbers_follow_the_data(evaluation, tmp_path, capsys):
    evaluation(timed())
    section = tmp_path / "paper/evaluation.tex"
    section.write_text(edited := section.read_text().partition("\n")[2] + "My words.")
    assert "to 3.00x (Triton)" in evaluation(timed(SPEEDUPS | {"triton": (3,) * 6}))
    assert section.read_text() == edited
    assert "evaluation.tex is yours" in capsys.readouterr().err
    assert macros(tmp_path / "paper") == macros(tmp_path)


def test_the_last_lines_show_the_verdict_and_where_to_read_on(tmp_path, text_only, capsys):
    timed().save(tmp_path)
    assert main(["report", str(tmp_path)]) == 0
    said = " ".join(capsys.readouterr().err.split())
    assert "tuned Triton 2.00 [1.41, 2.83] 1.00 NineToothed 1.00" in said
    assert f"Read on in {tmp_path}/report.md" in said


@pytest.mark.parametrize("run", [name for name in RUNS if name != "200 operators"])
def test_every_number_is_a_macro_and_every_float_is_referred_to(run, evaluation, tmp_path):
    text = evaluation(RUNS[run]())
    source = (tmp_path / "paper/evaluation.tex").read_text().partition(r"\subsection")[2]
    assert run == "long names" or not re.search(r"\d", source)
    floats = source + "".join(path.read_text() for path in tmp_path.glob("paper/tables/*"))
    assert {*re.findall(r"\\ref\{(.*?)\}", floats)} == {*re.findall(r"\\label\{(.*?)\}", floats)}
    assert not re.search(r"\b(nan|None|inf)\b|\.\.| [.,]", text.partition(r"\subsection")[2])
    assert run != "no GPU" or not re.search("speed-up|tokens/s", text)
