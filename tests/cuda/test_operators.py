"""Every operator of the backend, without a GPU: compiled for three, counted, and run on the CPU."""

import functools
import re

import pytest
import torch

import ops
from dslbench import cli
from dslbench.cases.catalog import all_cases, cases_of
from dslbench.experiments.code import CodeRecord
from dslbench.experiments.code.command import count
from dslbench.experiments.code.files import pieces_of
from dslbench.experiments.code.run import _strays
from dslbench.experiments.code.sources import Home
from dslbench.measure import limits, settings, trials
from dslbench.measure.trials import Share, Subject
from dslbench.results.names import DIRECTIONS
from ops.cuda.runtime import compiler
from ops.shared import targets, tuning
from ops.shared.machine import hardware
from tests.cuda.cpu import on_cpu
from tests.support import DEVICE, lacks, python

TARGETS = "sm_80", "sm_89", "sm_90"
CASES = [
    case
    for case in cases_of(list(all_cases()), DIRECTIONS)
    if not (lacks("cuda", case.operator) or lacks("cuda", case.name))
]

every_operator = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
without_a_gpu = pytest.mark.skipif(DEVICE != "cpu", reason="the GPU runs these kernels")


@pytest.fixture(scope="module")
def scope():
    return settings.choose_scope(cli.parse(["check", "--backends", "cuda"]), "cpu")


@pytest.fixture(params=TARGETS)
def target(request, monkeypatch):
    """The CPU counts as this GPU."""
    facts = hardware.capability, hardware.multiprocessors, hardware.shared_memory
    monkeypatch.setenv(targets.TARGET_VARIABLE, request.param)
    for fact in facts:
        fact.cache_clear()
    yield request.param
    for fact in facts:
        fact.cache_clear()


def subjects(case):
    by_tier = trials.subjects(case.name, "cuda")
    return {by_tier[tier] for tier in ops.TIERS}


def faults(made):
    assert made
    return [(trial.task, trial.reason) for trial in made if trial.status != "ok"]


@pytest.mark.rotate("target")
@every_operator
def test_compiles_at_the_paper_size_with_no_warning(case, target, monkeypatch):
    def build(*what):
        logs.append((binary := real(*what)).log)
        return binary

    logs, real = [], compiler.build
    monkeypatch.setattr(compiler, "build", build)
    arguments = case.arguments(
        functools.partial(limits._blank, getattr(torch, case.dtype)), *case.full
    )
    for subject in subjects(case):
        limits.compiled(case, trials.function_of(subject), arguments, tuning.likeliest)
    assert logs
    assert not [log for log in logs if re.search("warning|Performance Loss", log)]


@pytest.mark.thorough
@every_operator
def test_every_bucket_has_candidates_that_compile_and_fit(case, target, scope, monkeypatch):
    if target != targets.USUAL_TARGET:
        monkeypatch.setenv(tuning.BUDGET_VARIABLE, "1")
    for subject in subjects(case):
        assert faults(limits.try_all(scope, subject, Share())) == []


@without_a_gpu
@every_operator
@pytest.mark.parametrize(
    "share",
    [Share(brief=True), pytest.param(Share(), marks=pytest.mark.thorough)],
    ids=["brief", "all"],
)
def test_passes_the_trials_on_the_cpu(case, share, scope):
    with on_cpu():
        for subject in subjects(case):
            assert faults(trials.try_all(scope, subject, share)) == []


@without_a_gpu
def test_is_unsupported_without_a_gpu(scope):
    (trial,) = trials.try_all(scope, Subject("add", "cuda", "plain"), Share())
    assert (trial.status, trial.reason) == ("unsupported", "needs a GPU")


def test_infer_refuses_it_on_the_cpu_before_it_loads_a_model():
    done = python("infer.py", "--prompts", "x", "--backend", "cuda", "--device", "cpu")
    assert done.returncode == 2
    assert "the cuda backend needs a GPU" in done.stderr


@pytest.mark.thorough
def test_all_its_code_is_counted():
    records = count(list(all_cases()), DIRECTIONS, ["cuda"]).of(CodeRecord)
    counted = [record for record in records if record.status == "ok"]
    assert {record.operator for record in counted} == {case.name for case in CASES}
    for record in counted:
        assert not record.reason
        assert any("__global__" in one.source for one in record.counted if one.part == "kernel")
    # Each declaration is some operator's, so none is dead and none escapes the count.
    home = Home.of_backend("cuda")
    declared = {one.name for file in home.path.rglob("*.cu*") for one in pieces_of(file, home)}
    assert declared - {one.name for record in counted for one in record.counted} == set()
    gathering = next(record for record in counted if record.operator == "gather_matmul_col")
    assert not [one.name for one in gathering.counted if "silu.cu" in one.name]
    assert not _strays("cuda")
