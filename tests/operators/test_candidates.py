"""The tuner keeps only the fastest candidate, so each must be tested alone."""

import json
import os
import subprocess
import sys

import pytest
import torch

from dslbench.cases.catalog import case_named
from dslbench.measure.checker import checker_for
from ops.shared.tuning import each_candidate
from tests.operators.candidates import ROWS, calls
from tests.support import ATTENTION, DEVICE, DSLS, ROOT

H100_SHARED_BYTES = 232_448

pytestmark = [pytest.mark.parametrize("operator", ROWS), pytest.mark.parametrize("name", DSLS)]


@pytest.fixture(scope="module")
def compiler():
    """A process that does not interpret. One serves all tests, since starting it takes seconds."""
    command = [sys.executable, "-m", "tests.operators.candidates"]
    environment = os.environ | {"TRITON_INTERPRET": "0", "CUDA_VISIBLE_DEVICES": ""}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=ROOT, env=environment, **pipes) as process:
        yield process


def test_every_candidate_compiles_for_sm_90(name, operator, compiler):
    print(name, operator, file=compiler.stdin, flush=True)
    reply = compiler.stdout.readline()
    assert reply, "the compiling process has ended: see the first such failure's stderr"
    kernels = json.loads(reply)
    assert len(kernels) > 1
    assert None not in kernels
    assert {kernel["arch"] for kernel in kernels} == {90}
    assert max(kernel["shared"] for kernel in kernels) <= H100_SHARED_BYTES
    if operator in ("bmm", "conv2d", "mm"):  # Such loads are not pipelined, and cost five times.
        products = [k for k in kernels if k["tuned"] and k["tensor_cores"]]
        assert {kernel["narrow_loads"] for kernel in products} == {False}
    if operator in (
        "mm",
        "addmm",
        "bmm",
        ATTENTION,
        f"{ATTENTION}_backward",
        "cache_attention",
        "gather_matmul_col",
        "gather_matmul_row",
        "grouped_gemm",
        "grouped_gemm_backward",
        "sparse_bwd_dw",
        "sparse_bwd_dx",
    ):
        assert any(kernel["tensor_cores"] for kernel in kernels)
        for kernel in kernels:
            assert kernel["tensor_cores"] == (kernel["dtype"] == "torch.float16" and kernel["dot"])


@pytest.mark.gpu
def test_every_candidate_is_right_on_a_poisoned_output(name, operator):
    for function, shape, dtype in calls(name, operator):
        checker = checker_for(case_named(operator), shape, dtype, DEVICE)
        for _ in each_candidate():
            checker.run(function)
    torch.cuda.empty_cache()
