"""`run_experiments.py` in real processes."""

import itertools
import json
import re

import pytest

import ops
from dslbench import cli
from dslbench.cases.catalog import cases_of
from dslbench.cli.run import requested
from dslbench.experiments import default_experiments, load_results
from dslbench.experiments.sweep import SweepRecord
from dslbench.results.names import split_name
from tests.support import GPU_ONLY, LANGUAGES, dslbench, lacks, python

FIGURES = ("code", "operator", "generation", "gather", "training", "sweep", "moe")
CPU = ("--device", "cpu")
WAYS = ("", "_backward")


def statuses(folder, experiment):
    return {
        (getattr(record, "operator", None), record.backend, record.variant or None): record.status
        for record in load_results(folder).records.values()
        if record.experiment == experiment
    }


@pytest.mark.parametrize(
    "narrowing",
    [
        "--ops rms_norm --backends triton torch --gather-neurons 64 --directions forward",
        # Every operator in every language would take a quarter of an hour.
        pytest.param("--backends ninetoothed triton torch", marks=pytest.mark.thorough),
        pytest.param("--ops mm softmax --gather-neurons 64", marks=pytest.mark.thorough),
    ],
    ids=["narrowed", "every operator", "every backend"],
)
def test_the_main_job_runs_offline_and_writes_every_file(narrowing, tmp_path, offline):
    call = [*CPU, "--output-dir", str(tmp_path), *narrowing.split()]
    result = python("run_experiments.py", *call, HF_HUB_OFFLINE="1")
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    assert "left" in result.stderr

    results, request = load_results(tmp_path), requested(cli.parse(["run", *call]))
    records, scope = results.records.values(), request.settings
    assert results.records.keys() == {one.key for job in request.plan() for one in job.entries}
    assert {record.experiment for record in records} == set(default_experiments())
    for record in (one for one in records if one.experiment != "ergonomics"):
        needed = getattr(record, "operator", "grouped_gemm" if record.experiment == "moe" else "")
        declined = (record.backend, needed) == ("liger", "swiglu_backward")
        if record.backend in GPU_ONLY and record.experiment not in ("code", "compile"):
            assert record.status == "unsupported"
            assert record.reason == "needs a GPU" or f"{record.backend} has no" in record.reason
            continue
        assert record.status == (
            "unsupported" if declined or lacks(record.backend, needed) else "ok"
        )
    cases = [case.name for case in cases_of(scope.operators, scope.directions)]
    dsls = [name for name in scope.backends if name in LANGUAGES]
    every = set(itertools.product(cases, dsls, ops.TIERS))
    assert statuses(tmp_path, "code").keys() == statuses(tmp_path, "compile").keys() == every
    assert statuses(tmp_path, "ops").keys() > every
    timed_only = {record.operator for record in records if record.backend == "liger"}
    wrapped = {"rms_norm", "softmax", "swiglu"} & {*scope.operators}
    both_ways = {operator + way for operator in wrapped for way in WAYS}
    assert timed_only == (both_ways if "liger" in scope.backends else set())

    assert results.runs[0].seconds.keys() == set(default_experiments())
    assert results.environment.packages["torch"]
    for name in ("cc", "mi", "raw", "hal"):
        assert f"triton/plain/{cases[0]}" in json.loads((tmp_path / f"{name}.json").read_text())
    assert "PyTorch version" in (tmp_path / "torch.utils.collect_env.log").read_text()
    assert f"Total of {len(scope.operators)} " in (tmp_path / "code_evaluation.tex").read_text()
    page = (tmp_path / "report.md").read_text()
    assert "compiled for sm\\_90" in page
    shown = set(re.findall(r"^!\[(.*)\]", page, re.MULTILINE))
    assert {name.partition("_")[0] for name in shown} == set(FIGURES)
    for pattern in ("*_*.pdf", "*.png"):
        assert {path.stem for path in tmp_path.glob(pattern)} == shown
    swept = {f"sweep_{'_'.join(split_name(r.operator))}_{r.dtype}" for r in results.of(SweepRecord)}
    for pattern in ("sweep_*.csv", "sweep_*.tex"):
        assert {path.stem for path in tmp_path.glob(pattern)} == swept
    if "mm" in scope.operators:
        (product,) = results.records["compile/mm/float16/triton/plain"].compiled
        # Its accumulator alone takes 64 registers or more, and each stage of loads 16 KiB or more.
        assert 64 < product.registers <= 255
        assert (product.shared_bytes % 2**14, product.spill_bytes) == (0, 0)

    # Interpreter times are marked, and make no claim.
    latex = (tmp_path / "performance_evaluation.tex").read_text()
    captions = re.findall(r"^\\caption\{(.*)", latex, re.MULTILINE)
    assert {"Interpreter times" in one for one in captions if "RMS error" not in one} == {True}
    assert "with random weights" in latex
    assert r"\div" not in latex
    assert "Speed-up" not in latex
    assert "Python's language reference" in result.stderr
    assert "Python's language reference" in latex
    rows = (tmp_path / "microbenchmark_data.csv").read_text().splitlines()[1:]
    assert [row.split(",")[-1] for row in rows] == ["interpreter"] * len(cases)
    generated = [json.loads(path.read_text()) for path in tmp_path.glob("infer_2_*.json")]
    generated = [one for one in generated if one["status"] == "ok"]
    assert {one["backend"] for one in generated} == {*dsls, "torch", "stock"} - {*GPU_ONLY}
    assert len({(one["timer"], *one["strings"]) for one in generated}) == 1
    assert generated[0]["timer"] == "interpreter"


@pytest.fixture
def project(tmp_path):
    """With one more DSL, whose `add` is wrong, whose `mm` crashes and whose `silu` works."""
    dsl = tmp_path / "novel"
    (dsl / "kernels").mkdir(parents=True)
    (dsl / "__init__.py").write_text("LABEL = 'Novel'")
    launches = {
        "add": "def launch(input, other, output): output.copy_(input - other)",
        "mm": "import os\ndef launch(*arguments): os._exit(9)",
        "silu": "def launch(input, output): output.copy_(input * input.float().sigmoid())",
    }
    for operator, source in launches.items():
        (dsl / f"kernels/{operator}.py").write_text(source)
    return tmp_path


def test_failures_are_recorded_the_rest_runs_and_runs_add_up(project):
    def run(call):
        return dslbench("run", *CPU, "--add-backend", "novel", *call.split(), cwd=project)

    first = run("--experiments code ops --ops add mm silu softmax --backends novel torch")
    assert first.returncode == 1, first.stderr
    assert "worst is element" in first.stderr
    before = statuses(project / "results", "ops")
    novel = [before[name, "novel", "tuned"] for name in ("add", "mm", "silu", "softmax")]
    assert novel == ["failed", "failed", "ok", "unsupported"]
    assert before["add", "torch", "eager"] == before["softmax", "torch", "eager"] == "ok"
    assert before["silu_backward", "novel", "tuned"] == "unsupported"
    assert (
        r"silu & Novel (\emph{uses PyTorch}) & "
        in (project / "results/code_evaluation.tex").read_text()
    )

    second = run("--experiments ops --ops mm --directions forward --backends triton")
    assert second.returncode == 0, second.stderr
    added = {("mm", "triton", tier): "ok" for tier in ("plain", "tuned")}
    assert statuses(project / "results", "ops") == before | added


@pytest.mark.thorough
def test_a_wrong_sparse_kernel_gets_no_time_and_a_missing_one_says_so(project):
    for operator in ("sparse_bwd_dw", "sparse_bwd_dbias", "sparse_bwd_dx"):
        source = "def launch(*arguments): pass"
        (project / f"novel/kernels/{operator}.py").write_text(source)
    call = "run --experiments gather train --add-backend novel --backends novel --gather-neurons 8"
    result = dslbench(*call.split(), *CPU, cwd=project)
    assert result.returncode == 1, result.stderr
    assert "novel has no gather_matmul_col or gather_matmul_row" in result.stderr
    assert statuses(project / "results", "gather")[None, "novel", "tuned"] == "unsupported"
    training = {(None, "dense", None): "ok", (None, "novel", None): "failed"}
    assert statuses(project / "results", "train") == training


def test_compiled_pytorch_joins_the_decode_loop_on_a_gpu(on_a_gpu):
    def entries(*arguments):
        call = "--experiments generate --model random:tiny --max-new-tokens 4"
        (job,) = on_a_gpu(*call.split(), *arguments).plan()
        return {entry.backend: entry.loop for entry in job.entries}

    assert entries("--backends", "torch")["torch-compiled"] == "decoder"
    assert "torch-compiled" not in entries("--backends", "triton")
    assert "torch-compiled" not in entries("--loop", "transformers")
    assert "torch-compiled" not in entries("--model", "random:tiny-moe")
