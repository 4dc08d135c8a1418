"""The sweep's options and report, and the check of a backward."""

import csv

import pytest
import torch

import ops
from dslbench import cli
from dslbench.cases.catalog import all_cases, case_named
from dslbench.experiments.sweep import SweepRecord, report
from dslbench.measure.accuracy import CheckError
from dslbench.measure.checker import GradientChecker, tensors_of
from dslbench.measure.trials import checker_for
from dslbench.report.paper import Paper
from dslbench.results.names import BACKWARD, PAPER
from dslbench.results.store import Results
from tests.harness.reading import needs_latex, row, typeset, write_report
from tests.harness.samples import RUN, operator_record
from tests.support import DEVICE, random

NAME = "poly_norm_backward_float16"


@pytest.fixture
def planned(on_a_gpu):
    def planned(*call):
        entries = (job.entries[0] for job in on_a_gpu("--experiments", "sweep", *call).plan())
        return [(entry.operator, tuple(entry.shape), entry.dtype) for entry in entries]

    return planned


def test_the_default_is_the_norm_family_over_its_grid(planned):
    assert set(planned()) == {
        (operator + direction, (batch, sequence, dimension), "bfloat16")
        for operator in ("fused_add_rms_norm", "poly_norm")
        for direction in ("", "_backward")
        for batch in (1, 4)
        for sequence in (1024, 4096)
        for dimension in (2048, 4096, 8192)
    }
    assert case_named("poly_norm_backward").options == {"eps": 1e-6}
    assert case_named("fused_add_rms_norm").options == {"eps": 1e-6}


def test_the_user_gives_the_operator_the_shapes_and_the_dtype(planned):
    call = "--ops mm --directions backward --dtype float32 --sweep-shapes 9x8x7 2,3,4"
    shapes = planned(*call.split(), "(2, 3, 4)", "9X8X7")
    assert shapes == [("mm_backward", (2, 3, 4), "float32"), ("mm_backward", (9, 8, 7), "float32")]


def test_every_operator_has_a_valid_grid(planned):
    names = [name for name, *_ in planned("--ops", *all_cases())]
    assert len(set(names)) == len(all_cases()) + len(all_cases(PAPER, BACKWARD))
    assert min(map(names.count, names)) >= 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("--sweep-shapes 4x0x8", "written like 4x1024x4096, not '4x0x8'"),
        ("--sweep-shapes 4x8", "fused_add_rms_norm, whose sizes are batch, sequence, dimension"),
        ("--ops rotary_position_embedding --sweep-shapes 1x2x3x5", "even last dimension"),
        ("--ops conv2d --directions backward", "--directions backward needs one of add, "),
        ("--directions sideways", "forward, backward"),
    ],
)
def test_a_wrong_call_names_its_cause(call, message, tmp_path, capsys):
    assert (
        cli.main(["run", "--experiments", "sweep", "--output-dir", str(tmp_path), *call.split()])
        == 2
    )
    assert message in capsys.readouterr().err


def sweep_results(shapes=((1, 8), (2, 4), (4, 16))):
    """Against the best PyTorch, Triton is 1, 2 and 4 times as fast."""
    results = Results([RUN])
    for place, shape in enumerate(shapes):
        times = {
            ("ninetoothed", "tuned"): 80,
            ("triton", "tuned"): 40 / 2 ** (place % 3),
            ("torch", "eager"): 40 if place else 400,
            ("torch", "compiled"): 400 if place else 40,
        }
        for (backend, variant), microseconds in times.items():
            point = {"axes": ["rows", "d_in"], "shape": shape, "peak_bytes": 3 * 2**20}
            case = "poly_norm_backward", backend, variant, microseconds
            results.add([operator_record(*case, experiment="sweep", **point)])
    return results


def test_the_table_the_csv_and_the_charts(tmp_path, no_pdf):
    results = sweep_results()
    latex = write_report(results, tmp_path)
    speedups = ["0.50 [0.50, 0.50]", "2.00 [2.00, 2.00]"]
    times = ["80.0", "20.0", "40.0", "400.0"]
    assert row(latex, "sweep-poly", r"2$\times$4") == [*times, *speedups]
    assert row(latex, "sweep-memory-poly", r"2$\times$4") == ["3.00"] * 4
    assert row(latex, "sweep-poly", "Geometric mean")[4:6] == speedups
    assert "Geometric mean" in (tmp_path / f"sweep_{NAME}.tex").read_text()

    *_, last = csv.DictReader((tmp_path / f"sweep_{NAME}.csv").read_text().splitlines())
    wanted = "rows", "d_in", "Triton (us)", "Triton speed-up", "PyTorch eager peak (bytes)"
    assert [float(last[column]) for column in wanted] == [4, 16, 10, 4, 3 * 2**20]

    chart = report._speedups(*report.Report(Paper(results)).sweeps)
    assert chart.groups[-1] == "Geometric mean"
    assert chart.series[1].values == pytest.approx([1, 2, 4, 2])
    figures = {path.name for path in tmp_path.glob("sweep_*.pdf")}
    assert figures == {f"sweep_times_{NAME}.pdf", f"sweep_speedups_{NAME}.pdf"}


def test_a_failed_point_has_no_time_and_leaves_no_mean(tmp_path, text_only):
    results = sweep_results()
    failed = next(record for record in results.of(SweepRecord) if record.backend == "triton")
    results.add([failed.but(status="failed", reason="wrong")])
    latex = write_report(results, tmp_path)
    assert row(latex, "sweep-poly", r"1$\times$8")[1] == r"\emph{failed}"
    assert row(latex, "sweep-poly", "Geometric mean")[4:6] == ["0.50 [0.50, 0.50]", "--"]
    first, *_ = csv.DictReader((tmp_path / f"sweep_{NAME}.csv").read_text().splitlines())
    assert first["Triton (us)"] == first["Triton speed-up"] == ""


@needs_latex
def test_a_long_grid_fits_its_pages(tmp_path, no_pdf):
    write_report(sweep_results([(16384, size) for size in range(1, 121)]), tmp_path)
    text = typeset(tmp_path, f"sweep_{NAME}.tex")
    assert [text.count(x) for x in ("A sweep over", "Continued", "Geometric mean")] == [2, 4, 1]


def with_backward(spoil):
    class Spoiled(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x.clone()

        @staticmethod
        def backward(ctx, grad):
            return spoil(grad)

    def operator(input, residual, weight):
        output, total = ops.torch.fused_add_rms_norm(input, residual, weight)
        return output, Spoiled.apply(total)

    return operator


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda grad: 1.05 * grad, "error is"),
        (lambda grad: grad.new_empty(grad.shape), "error is inf"),
        (lambda grad: (grad.clone(), grad.zero_())[0], "argument 4 was overwritten"),
    ],
    ids=["inexact", "unwritten", "writes-to-its-gradient"],
)
def test_the_check_of_a_backward_can_fail(spoil, message):
    checker = GradientChecker("fused_add_rms_norm", [random(4, 8), random(4, 8), random(8)])
    results = checker.run(with_backward(torch.clone)).output
    assert [len(result) for result in results] == [4, 4, 4, 4, 8]
    with pytest.raises(CheckError, match=message):
        checker.run(with_backward(spoil))


def test_the_timed_call_is_the_backward_alone():
    checker, forwards = GradientChecker("silu", [random(8)]), []
    call = checker.bind(lambda x: forwards.append(x) or ops.torch.silu(x), checker.workspace())
    assert torch.equal(call()[1], call()[1])
    assert len(forwards) == 1


@pytest.mark.parametrize("case", all_cases(PAPER, BACKWARD).values(), ids=lambda case: case.name)
def test_a_backward_counts_no_more_bytes_than_its_tensors_hold(case):
    checker = checker_for(case, case.quick, torch.float16, DEVICE)
    tensors = [x for x in (*checker.args, *tensors_of(checker.reference)) if torch.is_tensor(x)]
    held = sum(tensor.numel() for tensor in tensors)
    assert held / 5 <= case.touched(*case.quick) <= held
