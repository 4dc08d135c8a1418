"""`run_experiments.py` in real processes."""

import json

import pytest

from dslbench.experiments import NAMES
from dslbench.results import Results
from tests.support import dslbench, lacks, python

CPU = ("--device", "cpu")
WAYS = ("", "_backward")


def statuses(folder, experiment):
    return {
        (record.get("operator"), record["backend"], record.get("variant")): record["status"]
        for record in Results.load(folder).of(experiment)
    }


def test_the_main_job_runs_offline_and_writes_every_file(tmp_path):
    result = python("run_experiments.py", *CPU, "--output-dir", tmp_path, HF_HUB_OFFLINE="1")
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    assert "left" in result.stderr

    results = Results.load(tmp_path)
    assert [len(results.of(name)) for name in NAMES] == [210, 254, 5, 20, 5, 32, 80, 210]
    for record in results.records.values():
        needed = record.get("operator", "grouped_gemm" if record["experiment"] == "moe" else "")
        assert record["status"] == ("unsupported" if lacks(record["backend"], needed) else "ok")
    timed_only = {r["operator"] for r in results.records.values() if r["backend"] == "liger"}
    assert timed_only == {op + way for op in ("rms_norm", "softmax", "swiglu") for way in WAYS}
    assert results.environment["packages"]["torch"]
    for name in ("cc", "mi", "raw", "hal"):
        assert "triton/plain/mm" in json.loads((tmp_path / f"{name}.json").read_text())
    assert "PyTorch version" in (tmp_path / "torch.utils.collect_env.log").read_text()
    assert "Total of 22" in (tmp_path / "code_evaluation.tex").read_text()
    code = (tmp_path / "report.md").read_text()
    assert [code.count(f"Total of {n} ") for n in (22, 20, 13, 2)] == [2] * 4
    assert len(list(tmp_path.glob("sweep_*.csv"))) == len(list(tmp_path.glob("sweep_*.tex"))) == 4
    assert len(list(tmp_path.glob("*_*.pdf"))) == len(list(tmp_path.glob("*.png"))) == 14
    assert "compiled for sm\\_90" in (tmp_path / "report.md").read_text()
    (product,) = results.records["compile/mm/float16/triton/plain"]["compiled"]
    # Its accumulator alone takes 64 registers or more, and each stage of loads 16 KiB or more.
    assert 64 < product["registers"] <= 255
    assert (product["shared_bytes"] % 2**14, product["spill_bytes"]) == (0, 0)

    # Interpreter times are marked, and make no claim.
    latex = (tmp_path / "performance_evaluation.tex").read_text()
    assert latex.count("Interpreter times") == 12
    assert "with random weights" in latex
    assert r"\div" not in latex
    assert "Speed-up" not in latex
    assert "Python's language reference" in result.stderr
    assert "Python's language reference" in latex
    rows = (tmp_path / "microbenchmark_data.csv").read_text().splitlines()[1:]
    assert [row.split(",")[-1] for row in rows] == ["interpreter"] * 35
    generated = [json.loads(path.read_text()) for path in tmp_path.glob("infer_2_*.json")]
    assert [record["timer"] for record in generated] == ["interpreter"] * 5
    assert len({tuple(record["strings"]) for record in generated}) == 1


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
    assert "silu & Novel & " in (project / "results/code_evaluation.tex").read_text()

    second = run("--experiments ops --ops mm --directions forward --backends triton")
    assert second.returncode == 0, second.stderr
    added = {("mm", "triton", tier): "ok" for tier in ("plain", "tuned")}
    assert statuses(project / "results", "ops") == before | added


def test_a_wrong_sparse_kernel_gets_no_time_and_a_missing_one_says_so(project):
    for operator in ("gather_matmul_col", "sparse_bwd_dw", "sparse_bwd_dbias", "sparse_bwd_dx"):
        source = "def launch(*arguments): pass"
        (project / f"novel/kernels/{operator}.py").write_text(source)
    call = "run --experiments gather train --add-backend novel --backends novel --gather-neurons 8"
    result = dslbench(*call.split(), *CPU, cwd=project)
    assert result.returncode == 1, result.stderr
    assert "novel has no gather_matmul_row" in result.stderr
    assert statuses(project / "results", "gather")[None, "novel", "tuned"] == "unsupported"
    training = {(None, "dense", None): "ok", (None, "novel", None): "failed"}
    assert statuses(project / "results", "train") == training
