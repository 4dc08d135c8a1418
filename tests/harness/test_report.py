import csv

import numpy as np
import pytest
from pypdfium2 import PdfDocument

from dslbench.errors import UsageError
from dslbench.experiments import load_results
from dslbench.report.choices import Choices
from dslbench.report.fitting import Page
from dslbench.report.latex import document
from dslbench.report.statistics import geometric_mean, ratio_of
from dslbench.report.tables import Table
from tests.harness.reading import needs_latex, row, typeset, write_report
from tests.harness.samples import (
    RUN,
    gather_record,
    generation_record,
    gpu_results,
    operator_record,
    training_record,
)
from tests.support import ROOT, python


@pytest.fixture
def report(tmp_path, text_only):
    return lambda results: write_report(results, tmp_path)


def write_paper(folder, body):
    preamble = r"\documentclass[twocolumn]{article}\usepackage{booktabs}"
    (folder / "paper.tex").write_text(rf"{preamble}\begin{{document}}{body}\end{{document}}")


def test_the_tables_hold_the_right_figures(report):
    latex = report(gpu_results())
    fastest = r"\textbf{100.0}"
    assert row(latex, "times", "mm")[1:] == ["400.0", "200.0", "300.0", fastest, fastest, "150.0"]
    ratios = ["0.50 [0.50, 0.50]", r"$\approx$1.00 [1.00, 1.00]", "0.50 [0.50, 0.50]"]
    assert row(latex, "ratios-tuned", "mm") == ratios
    assert row(latex, "ratios-plain", "mm")[0] == "0.25 [0.25, 0.25]"
    assert row(latex, "ratios-tuned", "Geometric mean, 2 core")[1] == "2.00 [2.00, 2.00]"
    assert row(latex, "rates", "mm")[:3] == ["TFLOP/s", r"100 (10\%)", r"200 (20\%)"]
    assert row(latex, "rates", "silu")[:2] == ["GB/s", r"1000 (25\%)"]
    assert row(latex, "errors", "mm")[:2] == ["yes", "5.00 / 2.00"]
    assert row(latex, "generation-some", "Triton")[0::3] == ["64.0", r"97.5\%"]
    assert row(latex, "generation-ratios", "NineToothed & Triton")[1] == "0.50 [0.50, 0.50]"


def test_the_phases_of_generation(report):
    phases = ["128", "12.0", "10.0", "150.0", "2250", r"75\%", "21.00", r"5.0\%"]
    assert row(report(gpu_results()), "phases", "Triton") == phases


def test_each_loop_has_its_own_tables_with_the_stock_model_in_both(report):
    results = gpu_results()
    results.add([generation_record("triton", 16).but(loop="transformers", prefill_seconds=None)])
    latex = report(results)
    for loop, speed in (("decoder", "64.0"), ("transformers", "8.00")):
        table = f"generation-some-model-bfloat16-{loop}"
        assert (row(latex, table, "Triton")[0], row(latex, table, "Stock")[0]) == (speed, "16.0")


def test_a_copy_is_paired_with_the_run_that_timed_it(report):
    results = gpu_results()
    assert "against-copy" not in report(results)
    results.begin_run(RUN)
    record = operator_record("silu", "triton", "tuned", 10)
    results.add([record.but(copy_samples=operator_record("silu", "torch", "", 9).samples)])
    assert row(report(results), "against-copy", "silu") == ["9.0", "--", "0.90 [0.90, 0.90]", "--"]


def test_the_csv_is_in_milliseconds(report, tmp_path):
    report(gpu_results())
    header, mm, _ = csv.reader((tmp_path / "microbenchmark_data.csv").read_text().splitlines())
    assert header[:4] == ["Task", "NineToothed", "Triton", "PyTorch"]
    assert mm[:4] == ["mm((8, 16), (16,))", "0.2", "0.1", "0.1"]


def test_a_backend_that_failed_gets_no_time(report, tmp_path):
    results = gpu_results()
    results.add([operator_record("mm", "triton", "tuned", 77).but(status="failed")])
    results.add([generation_record("triton", 2).but(status="failed")])
    latex = report(results)
    assert "77" not in latex + (tmp_path / "microbenchmark_data.csv").read_text()
    assert row(latex, "times", "mm")[4] == r"\emph{failed}"
    assert row(latex, "ratios-tuned", "mm")[1:] == [r"\emph{failed}"] * 2
    assert row(latex, "ratios-tuned", "Geometric mean, 2 core")[1] == "--"
    assert row(latex, "ratios-tuned", "Geometric mean, 1 of 2")[1] == "4.00 [4.00, 4.00]"
    assert row(latex, "generation-some", "Triton") == [r"\emph{failed}", "--", "--", "--"]


def test_eager_alone_is_no_baseline_when_compiling_failed(report):
    results = gpu_results()
    results.add([operator_record("silu", "torch", "compiled", 1).but(status="failed")])
    assert row(report(results), "ratios-tuned", "silu")[:2] == [r"\emph{failed}"] * 2


def test_times_from_separate_runs_are_not_paired(report):
    results = gpu_results()
    results.begin_run(RUN)
    results.add([operator_record("mm", "triton", "tuned", 50)])
    latex = report(results)
    assert row(latex, "ratios-tuned", "mm")[1] == r"2.00$^{\dagger}$ [1.37, 2.90]"
    assert "separate runs" in latex


def test_unlike_hardware_never_shares_a_folder():
    with pytest.raises(UsageError, match=r"Some GPU.*CPU"):
        gpu_results().begin_run(RUN.but(environment=RUN.environment.but(hardware="CPU")))


def test_a_partly_swapped_model_never_carries_a_bare_name(report):
    results = gpu_results()
    results.add([generation_record("triton", 2, complete=False)])
    latex = report(results)
    assert row(latex, "generation-some", "Triton (partial)")[0] == "64.0"
    assert "stay stock PyTorch: Attn." in latex


@pytest.mark.parametrize("rounds", [2, 3, 5, 6, 12])
@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize("outliers", [0, 0.1])
def test_the_interval_covers_the_true_ratio_95_times_in_100(rounds, paired, outliers):
    generator, trials = np.random.default_rng(0), 500

    def noisy(seconds):
        stalls = 1 + 0.5 * (generator.random(rounds) < outliers)
        return tuple(seconds * generator.lognormal(0, 0.05, rounds) * stalls)

    def coverage(ratios):
        return np.mean([low <= 1.5 <= high for low, high in (one.interval for one in ratios)])

    ratios = [ratio_of(noisy(3), noisy(2), paired) for _ in range(trials)]
    means = [geometric_mean(ratios[start : start + 5]) for start in range(0, trials, 5)]
    # Two standard errors of the simulation itself.
    assert coverage(ratios) >= 0.93
    assert coverage(means) >= 0.91
    if rounds == 12:
        assert np.median([high / low for low, high in (one.interval for one in ratios)]) < 1.2


def test_what_is_left_to_pytorch_is_marked_and_never_bold(report):
    results = gpu_results()
    results.add([operator_record("mm", "triton", "tuned", 50, pytorch_ops=["mm"])])
    latex = report(results)
    assert row(latex, "times", "mm")[4:6] == [r"50.0$^{\ddagger}$", r"\textbf{100.0}"]
    for start in ("mm", "Geometric mean, 2 core"):
        assert r"\ddagger" in row(latex, "ratios-tuned", start)[1]


def test_elapsed_times_are_marked_and_meet_no_device_time(report, tmp_path):
    results = gpu_results()
    for record in results.records.values():
        if getattr(record, "operator", "") == "silu" and record.backend != "ninetoothed":
            record.by_elapsed_time = True
    latex = report(results)
    assert row(latex, "ratios-tuned", "silu")[:2] == ["--", r"4.00$^{\S}$ [4.00, 4.00]"]
    assert "PyTorch waits for the GPU" in latex
    rows = csv.DictReader((tmp_path / "times.csv").read_text().splitlines())
    triton = (one for one in rows if (one["operator"], one["backend"]) == ("silu", "triton"))
    assert {one["quantity"] for one in triton} == {"elapsed", "first_call", "host"}


@pytest.mark.parametrize(
    ("gpu", "caveat"),
    [
        ({"capability": [7, 5]}, "capability 7.5. Below 8.0 Triton uses no tensor cores"),
        ({"capability": [9, 4], "rocm": "7.1"}, "untried on ROCm"),
        ({"capability": [10, 0], "rocm": None}, ""),
    ],
)
def test_a_doubtful_gpu_is_named(gpu, caveat, report, tmp_path):
    results = gpu_results()
    results.runs[0] = RUN.but(environment=RUN.environment.but(gpu=gpu))
    assert len(results.environment.caveats()) == bool(caveat)
    report(results)
    assert caveat in (tmp_path / "report.md").read_text("utf-8")


def test_a_partly_swapped_model_has_its_share_of_the_device_time(report):
    results = gpu_results()
    assert "Device time on the backend" not in report(results)
    results.add([generation_record("triton", 2, complete=False).but(share_on_backend=0.62)])
    assert row(report(results), "generation-some", "Triton (partial)")[-1] == r"62\%"


@needs_latex
def test_a_users_text_prints_as_typed(report, tmp_path):
    results = gpu_results()
    results.add([generation_record("triton", 2, model=r"[a_b%c&d#e{f}g~h^i\j$k<l|m--n]é中")])
    report(results)
    text = "".join(typeset(tmp_path, "performance_evaluation.tex").split())
    # The default font draws these as rules and accents, which pdftotext does not read back.
    for fragment in ("[a", "b%c&d#e{f}g", r"\j$k<l|m--n]", "(U+4E2D)"):
        assert fragment in text


@needs_latex
def test_a_row_may_start_with_a_bracket_or_a_star(tmp_path):
    table = Table("t", "Odd.", ["Name"], [[["[first]"], [" [second]"], ["*third"]]])
    (tmp_path / "table.tex").write_text(document([table], Page()))
    assert typeset(tmp_path, "table.tex").split()[4:7] == ["[first]", "[second]", "*third"]


@needs_latex
def test_the_tables_can_be_input_into_a_paper(report, tmp_path):
    report(gpu_results())
    write_paper(tmp_path, r"\input{performance_evaluation}Afterwards.")
    text = typeset(tmp_path, "paper.tex")
    assert "Afterwards." in text
    assert "Geometric mean" in text


@needs_latex
@pytest.mark.parametrize("name", ["tables.tex", "paper.tex"])
def test_hundreds_of_tables_in_one_file(tmp_path, name):
    tables = [Table(str(n), "Many.", [("", "Column")], [[["cell"]]]) for n in range(300)]
    (tmp_path / "tables.tex").write_text(document(tables, Page()))
    write_paper(tmp_path, r"\input{tables}")
    assert typeset(tmp_path, name).count("Many.") == len(tables)


@needs_latex
@pytest.mark.thorough
def test_six_dsls_and_a_yardstick_fit_the_page(tmp_path, no_pdf):
    latex = write_report(load_results(ROOT / "docs/h100"), tmp_path, processes=2)
    sizes = [PdfDocument(path).get_page_size(0) for path in tmp_path.glob("*.pdf")]
    assert r"Gluon & Helion & Liger & NineToothed & TileLang \\" in latex
    assert "Helion" in typeset(tmp_path, "performance_evaluation.tex")
    assert "Helion" in typeset(tmp_path, "code_evaluation.tex")
    assert (np.max(sizes, axis=0) / 72 <= (7, 9)).all()


def test_the_report_is_rebuilt_without_torch(tmp_path):
    gpu_results().save(tmp_path)
    program = """
import runpy, sys
sys.modules["torch"] = sys.modules["triton"] = None  # Importing either now fails.
runpy.run_path("evaluate_performance.py", run_name="__main__")
"""
    result = python("-c", program, tmp_path)
    assert result.returncode == 0, result.stderr
    assert result.stdout == (tmp_path / "performance_evaluation.tex").read_text()
    for name in (
        "operator_speedups_float16_paper",
        "generation_some-model_bfloat16_decoder",
        "gather_speedups_4x8x1000_float16",
        "training_loss_gpt_float32",
    ):
        assert (tmp_path / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_the_sparse_tables_hold_the_right_figures(report, tmp_path):
    latex = report(gpu_results())
    speedups = ["8.00 [8.00, 8.00]", "2.00 [2.00, 2.00]"]
    assert row(latex, "gather", "100 &") == [r"10.0\%", "50.0", "200.0", "400.0", *speedups]
    assert row(latex, "training", "512 & Triton") == [
        *("Triton", "44.8M", "16.00", "1.250 [1.250, 1.250]", r"12.5\%", "2"),
        *(r"4.100 $\pm$ 0.141", r"5.100 $\pm$ 0.141"),
    ]
    rows = (tmp_path / "gather_data.csv").read_text().splitlines()
    assert rows[0] == "Batch,Features,Neurons,Active,Dtype,Backend,Variant,Status,Time in ms,Timer"
    assert "4,8,1000,100,float16,triton,tuned,ok,0.05,gpu" in rows


def test_a_dense_counterpart_has_a_table_of_its_own(report):
    results = gpu_results()
    without = report(results)
    results.add(map(operator_record, ["mm"] * 2, ["dense"] * 2, ["eager", "compiled"], [50, 90]))
    latex = report(results)
    ratios = [f"{ratio} [{ratio}, {ratio}]" for ratio in ("0.25", "0.50", "0.50")]
    assert row(latex, "against-dense", "mm") == ["50.0", *ratios]
    assert row(latex, "times", "mm") == row(without, "times", "mm")


def test_a_sparse_case_that_failed_gets_no_figure(tmp_path, no_pdf):
    results = gpu_results()
    results.add([gather_record(100, "dense", "compiled", 1).but(status="failed")])
    results.add([training_record("triton", 1, 1, 1).but(status="failed")])
    latex = write_report(results, tmp_path)
    assert row(latex, "gather", "100 &")[3:] == [r"\emph{failed}", "--", "--"]
    assert row(latex, "training", "512 & Triton")[1:] == [r"\emph{failed}", *["--"] * 6]


def test_a_figure_keeps_letters_beyond_latin_1(tmp_path, no_pdf):
    write_report(gpu_results(), tmp_path, Choices(names={"triton": "Τρίτων"}))
    figure = PdfDocument(tmp_path / "operator_times_float16_paper.pdf")
    assert "Τρίτων" in figure[0].get_textpage().get_text_range()
