"""The installed package, away from the checkout."""

import shutil
import subprocess
from collections import Counter

import pytest

from dslbench.experiments import load_results
from dslbench.experiments.code import CodeRecord
from dslbench.experiments.ops import OperatorRecord
from tests.support import ROOT, python

pytestmark = pytest.mark.slow

SOURCES = ("dslbench", "modules", "ops", "pyproject.toml", "requirements.txt", "README.md")


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_dslbench_run_works_when_installed(origin, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    source.mkdir()
    for name in SOURCES:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    if origin == "git":
        git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.org"]
        for command in (["init"], ["add", "."], ["commit", "-m", "Test"]):
            subprocess.run([*git, *command], check=True, capture_output=True)
        package = f"git+{source.as_uri()}"
    else:
        built = python("-m", "pip", "wheel", "--no-deps", source, cwd=tmp_path)
        assert built.returncode == 0, built.stderr
        (package,) = tmp_path.glob("*.whl")
    installed = python("-m", "pip", "install", "--no-deps", "--target", site, package, cwd=tmp_path)
    assert installed.returncode == 0, installed.stderr
    shutil.rmtree(source)
    assert (site / "ops/helion/requirements.txt").exists()
    assert all((site / f"ops/cuda/kernels/{name}").exists() for name in ("add.cu", "common.cuh"))
    assert (site / "ops/triton/winners/H100.jsonl").exists()
    for name in ("alibi.patch", "declarations.toml"):
        assert (site / "ops/triton/ergonomics" / name).exists()

    call = "run --device cpu --ops mm softmax --experiments code ops"
    call += " --backends ninetoothed triton torch"
    result = python(site / "bin/dslbench", *call.split(), cwd=tmp_path, PYTHONPATH=str(site))
    assert result.returncode == 0, result.stderr
    results = load_results(tmp_path / "results")
    operators = ("mm", "mm_backward", "softmax", "softmax_backward")
    # Two DSLs in two tiers are counted, and PyTorch joins them to be timed.
    for experiment, rows in ((CodeRecord, 4), (OperatorRecord, 5)):
        found = Counter((record.operator, record.status) for record in results.of(experiment))
        assert found == {(operator, "ok"): rows for operator in operators}
    assert all(record.metrics.tokens > 100 for record in results.of(CodeRecord))
    assert bool(results.environment.git.commit) == (origin == "git")
