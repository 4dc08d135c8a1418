"""The guides' files and commands, as they stand on the page."""

import json
import re
import shlex
import shutil

import pytest

from dslbench.experiments import load_results
from dslbench.experiments.generate import GenerateRecord
from tests.support import ROOT, dslbench, python


def write_files(guide, folder):
    page = (ROOT / "docs" / guide).read_text("utf-8")
    for name, source in re.findall(r"```\w+\n# (\S+)\n(.*?)```", page, re.DOTALL):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(source)
    return page


def follow(guide, folder, run=dslbench):
    """Return what each command printed."""
    blocks = re.findall(r"```sh\n(.*?)```", write_files(guide, folder), re.DOTALL)
    printed = []
    for command in "".join(blocks).replace("\\\n", "").splitlines():
        _, verb, *options = shlex.split(command)
        result = run(verb, *options, *["--device", "cpu"] * (verb != "list"), cwd=folder)
        assert result.returncode == 0, command + result.stdout + result.stderr
        printed.append(result.stdout)
    return printed


def statuses(results, backend):
    return {
        (record.experiment, getattr(record, "operator", None)): record.status
        for record in results.records.values()
        if record.backend == backend
    }


@pytest.mark.thorough
def test_add_a_backend(tmp_path):
    listed, checked, *_ = follow("add-a-backend.md", tmp_path)
    header, *rows = map(str.split, listed.partition("\n\n")[0].splitlines())
    column = {row[0]: row[header.index("mydsl")] for row in rows}
    assert (column.pop("swiglu"), set(column.values())) == ("forward", {"-"})
    assert "unsupported: a broadcast: these tensors have no flat view" in checked

    page = (tmp_path / "ergonomics/report.md").read_text()
    assert "My DSL, cannot be expressed: mm. It has no product of tiles." in page
    assert "| a missing barrier | unwritable |" in page
    assert "| My DSL | inline PTX | 0 of 1 | 0 of 1 |" in page

    folder = tmp_path / "results"
    results = load_results(folder)
    assert statuses(results, "mydsl") == {
        ("code", "swiglu"): "ok",
        ("code", "swiglu_backward"): "unsupported",
        ("ops", "swiglu"): "ok",
        ("ops", "swiglu_backward"): "unsupported",
        ("generate", None): "ok",
    }
    assert statuses(results, "mylib") == {
        ("code", "softmax"): "ok",
        ("code", "softmax_backward"): "unsupported",
        ("ops", "softmax"): "ok",
        ("ops", "softmax_backward"): "ok",
    }
    counted = results.records["code/swiglu/mydsl/plain"].counted
    assert [piece.name.rpartition(".")[2] for piece in counted] == ["launch", "kernel"]
    assert "My DSL & " in (folder / "code_evaluation.tex").read_text()
    latex = (folder / "performance_evaluation.tex").read_text()
    assert re.search(r"Under My DSL \(partial\), these stay stock PyTorch: .*LlamaAttention", latex)
    assert "My DSL (tuned)" in (folder / "microbenchmark_data.csv").read_text()


@pytest.mark.thorough
def test_add_a_backend_as_a_package(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    write_files("add-a-backend.md", source)
    options = "--no-deps", "--no-build-isolation", "--target", site
    installed = python("-m", "pip", "install", *options, source, cwd=tmp_path)
    assert installed.returncode == 0, installed.stderr

    call = "run --device cpu --backends mydsl --ops swiglu --experiments code ops generate"
    result = dslbench(*call.split(), cwd=tmp_path, path=site)
    assert result.returncode == 0, result.stderr
    results = load_results(tmp_path / "results")
    assert results.records["code/swiglu/mydsl/plain"].counted[0].name.startswith("mydsl.")
    (generated,) = (r for r in results.of(GenerateRecord) if r.backend == "mydsl")
    assert generated.coverage.swapped == {"LlamaMLP": 2}


@pytest.mark.thorough
def test_add_an_operator(tmp_path):
    checked, _, pooling = follow("add-an-operator.md", tmp_path)
    assert "gelu_backward on Fused: unsupported" in checked
    assert re.search(r"gelu_backward on Composed: \d+ ok\n", checked)
    assert re.search(r"max_pool2d on triton: \d+ ok\n", pooling)

    folder = tmp_path / "results"
    results = load_results(folder)
    rows = [(name, row) for name in ("ops", "sweep") for row in ("gelu", "gelu_backward")]
    assert statuses(results, "torch") == dict.fromkeys(rows, "ok")
    assert statuses(results, "Composed") == dict.fromkeys([*rows, ("code", "gelu")], "ok")
    assert results.records["code/gelu/Fused/tuned"].metrics.kernel_tokens > 50
    assert list(map(statuses(results, "Fused").get, rows)) == ["ok", "unsupported"] * 2
    sweep = (folder / "sweep_gelu_backward_float16.csv").read_text()
    assert sweep.startswith("rows,columns,Composed (us),Fused (us),PyTorch eager (us)")
    assert (folder / "sweep_times_gelu_forward_float16.pdf").exists()


def test_add_an_experiment(tmp_path):
    def in_the_copy(*arguments, cwd):
        program = "import sys; from dslbench.cli import main; sys.exit(main())"
        return python("-c", program, *arguments, cwd=cwd, PYTHONPATH=str(ROOT))

    shutil.copytree(ROOT / "dslbench", tmp_path / "dslbench")
    follow("add-an-experiment.md", tmp_path, in_the_copy)

    folder = tmp_path / "results"
    stored = (folder / "results.json").read_bytes()
    results = load_results(folder)  # By this checkout, which lacks the experiment.
    assert {key: record.status for key, record in results.records.items()} == {
        f"depth/{layers}/float16/{contender}": "ok"
        for layers in (1, 3)
        for contender in ("triton/tuned", "torch/eager")
    }
    results.save(folder)
    assert json.loads((folder / "results.json").read_bytes()) == json.loads(stored)
    assert "## Depth" in (folder / "report.md").read_text()
    assert "Layers & Triton & PyTorch" in (folder / "tables/depth-float16.tex").read_text()
    assert r"{\dslDeepestHalf}{3}" in (folder / "numbers.tex").read_text()
    assert r"takes \dslDepthLayers{} layers" in (folder / "paper/evaluation.tex").read_text()
    assert "layers" in (folder / "times.csv").read_text().partition("\n")[0]
