"""The `moe` experiment's options, inputs, timing and report."""

import copy
import csv
import dataclasses
import itertools

import pytest
import torch

import ops
from dslbench import cli
from dslbench.cli.run import requested
from dslbench.errors import UsageError
from dslbench.experiments import load_results
from dslbench.experiments.moe import PARTS, MoeRecord, block, workloads
from dslbench.experiments.moe.routing import choose_experts, steer
from dslbench.measure.accuracy import CheckError, InPieces, measure_error
from dslbench.measure.snapshots import snapshot
from dslbench.results.records import Errors
from dslbench.results.store import Results
from tests.harness.reading import needs_latex, row, typeset, write_report
from tests.harness.samples import RUN
from tests.support import DEVICE, random

QWEN, LLAMA = block("qwen3"), block("llama4")


@pytest.fixture
def entries(on_a_gpu):
    def entries(*call):
        return [
            one for job in on_a_gpu("--experiments", "moe", *call).plan() for one in job.entries
        ]

    return entries


def test_the_default_is_both_models_at_both_token_counts(entries):
    found = {(*e.shape, e.tokens, e.dtype) for e in entries()}
    shapes = (2048, 768, 128, 8), (5120, 8192, 16, 1)
    assert found == {(*shape, n, "bfloat16") for shape in shapes for n in (128, 1024)}


def test_the_user_gives_the_shapes_the_tokens_and_the_direction(entries):
    call = "--moe-shapes 64,8,4,2 64X8X4X2 Qwen3 --moe-tokens 3 --directions forward"
    found = {(e.task, e.tokens, e.part) for e in entries(*call.split())}
    assert found == set(itertools.product(["64x8x4x2", "qwen3"], [3], ["forward", "block_forward"]))


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ("mixtral", "must be qwen3, llama4, or hidden x"),
        ("64x8x4", "written like 1024x512x8x2"),
        ("64x8x4x5", "from 5 experts up to its hidden size, not 4"),
        ("8x8x16x2", "up to its hidden size, not 16"),
    ],
)
def test_a_wrong_shape_names_its_cause(shape, message, capsys):
    assert cli.main(["run", "--moe-shapes", shape]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("shape", "crowded", "most", "others"),
    [(QWEN, 0, 64, {64}), (QWEN, 4096, 4096, {32, 33}), (LLAMA, 512, 512, {34, 35})],
)
def test_routing_is_even_but_for_the_crowded_expert(shape, crowded, most, others):
    first, *rest = choose_experts(shape, 1024, crowded).flatten().bincount().sort(0, True).values
    assert (first, {int(size) for size in rest}) == (most, others)
    assert len(rest) == shape.experts - 1


@pytest.mark.parametrize("shape", [QWEN, LLAMA, block("8x8x4x4")], ids=str)
@pytest.mark.parametrize("skewed", [False, True])
def test_a_router_makes_the_planned_choices_in_bfloat16(shape, skewed):
    chosen = choose_experts(shape, 50, min(50, 25 * shape.topk) * skewed).to(DEVICE)
    x = random(50, shape.hidden, dtype=torch.bfloat16)
    router = steer(x, chosen, shape.experts)
    assert torch.equal((x @ router.T).topk(shape.topk).indices.sort().values, chosen.sort().values)


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=["grouped_mm", "loop"])
def test_compiled_pytorch_passes_and_a_backend_that_swaps_two_experts_fails(part, dtype):
    shape = dataclasses.replace(LLAMA, hidden=32, intermediate=16, experts=3)
    workload = workloads.Workloads(shape, dtype, DEVICE, 0).make(part, 8, "fused", "skewed")
    on, checker = workload.on, workload.checker()
    pytorch = ops.get_backend("torch")
    torch.compiler.reset()
    checker.run(torch.compile(on(pytorch), backend="aot_eager", fullgraph=True), compiled=True)

    def swapping(input, weight, *routing, **flags):
        return pytorch.grouped_gemm(input, weight.flip(0), *routing, **flags)

    with pytest.raises(CheckError):
        checker.run(on(ops.Backend("", "", "", pytorch.operators | {"grouped_gemm": swapping})))


@pytest.mark.parametrize("part", PARTS)
def test_the_reference_in_pieces_is_the_whole_one(part, monkeypatch):
    monkeypatch.setattr("dslbench.measure.snapshots._MOST_ELEMENTS", 100)
    shape = dataclasses.replace(QWEN, hidden=32, intermediate=16, experts=5, topk=2)
    workload = workloads.Workloads(shape, torch.float32, DEVICE, 0).make(part, 8, "fused", "even")
    whole = copy.copy(checker := workload.checker())
    whole._widely = None
    for ours, theirs in zip(checker.expected, whole._wide_results(checker.args), strict=True):
        assert isinstance(ours, InPieces) == (theirs.ndim == 3)
        assert measure_error(theirs, ours).max < 1e-12
        assert not snapshot(ours).requires_grad  # A graph would keep every piece alive.
        torch.testing.assert_close(snapshot(ours), snapshot(theirs))


@pytest.fixture
def results(entries):
    """Fusing costs a tenth and skew a quarter. The host adds 100 µs, and the loop takes 3000."""
    times = {"ninetoothed": 500, "triton": 200, "torch": 400}

    def samples(microseconds):
        return [[microseconds * drift * 1e-6] * 3 for drift in (0.9, 1, 1.1)]

    def measured(entry):
        entry = entry.but(status="ok", error=Errors(max=1e-3, rms=1e-4))
        if entry.backend == "loop":
            return entry.but(elapsed_samples=samples(3000))
        time = times[entry.backend] * (2 if entry.variant == "compiled" else 1)
        time *= (1.1 if entry.layout == "fused" else 1) * (1.25 if entry.routing == "skewed" else 1)
        return entry.but(samples=samples(time), elapsed_samples=samples(time + 100))

    results = Results([RUN])
    call = "--moe-shapes qwen3 --moe-tokens 1024 --backends ninetoothed triton torch"
    results.add(map(measured, entries(*call.split())))
    return results


def test_the_tables_hold_times_speedups_and_costs(results, tmp_path, no_pdf):
    results.save(tmp_path)
    latex = write_report(load_results(tmp_path), tmp_path)
    assert (
        "dX & sorted & even & 500.0 & 200.0 & 400.0 & 800.0 & 0.80 [0.80, 0.80] & 2.00 [" in latex
    )
    assert (
        "dX & sorted & even & 600.0 & 300.0 & 500.0 & 900.0 & 3000.0 & 5.00 [5.00, 5.00] & 10.00"
        in latex
    )
    for cost in (" & 1.10 [1.10, 1.10]", " & 1.25 [1.25, 1.25]"):
        assert "dW & fused & skewed" + cost * 3 in latex
    rows = list(csv.reader((tmp_path / "moe_data.csv").read_text().splitlines()))
    assert len(rows) == 1 + 16 * 5
    assert rows[2][3:] == [
        "forward",
        "sorted",
        "even",
        "triton",
        "tuned",
        "ok",
        "200.000",
        "300.000",
        "gpu",
    ]
    assert rows[5][6:] == ["loop", "eager", "ok", "", "3000.000", "gpu"]
    assert len(list(tmp_path.glob("moe_*_qwen3_1024_bfloat16.pdf"))) == 2


def test_a_pytorch_that_waits_or_fails_gives_no_speedup_by_device_time(
    results, tmp_path, text_only
):
    for record in results.of(MoeRecord):
        if record.variant == "eager" and record.part == "dx":
            record.samples = []
        if record.variant == "compiled" and record.part == "dw":
            record.status = "failed"
    latex = write_report(results, tmp_path)
    assert r"dX & sorted & even & 500.0 & 200.0 & \emph{waits} & 800.0 & -- & -- \\" in latex
    assert r"dW & sorted & even & 500.0 & 200.0 & 400.0 & \emph{failed} & -- & -- \\" in latex
    assert row(latex, "moe-speedups", "dX & sorted & even")[-1] == "1.67 [1.67, 1.67]"
    assert "{1.69}" in (tmp_path / "numbers.tex").read_text()  # 540 µs over 320, for the block.


@needs_latex
def test_the_tables_fit_the_page(results, tmp_path, text_only):
    write_report(results, tmp_path)
    assert "block backward" in typeset(tmp_path, "moe.tex")


def test_the_parts_can_be_narrowed():
    def planned(*parts):
        call = ["run", "--experiments", "moe", "--quick", "--moe-parts", *parts]
        return [job.entries[0].part for job in requested(cli.parse(call)).plan()]

    assert planned("dw", "forward") == ["dw", "forward"]
    with pytest.raises(UsageError, match="block_forward"):
        planned("block")
