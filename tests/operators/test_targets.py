"""Every tuning table has a candidate for the GPUs that people have."""

import functools

import pytest

from dslbench import cli
from dslbench.cases.buckets import BUCKETS
from dslbench.measure import limits, settings
from dslbench.measure.trials import Share, Subject
from dslbench.run.worker import Worker
from tests.operators.candidates import ROWS
from tests.support import DSLS, dslbench

TARGETS = ("sm_80", "sm_89", "sm_100", "sm_120")
TOO_LARGE = """
import triton
import triton.language as tl


@triton.jit
def kernel(input, mat2, output, steps, SIDE: tl.constexpr):
    tile = tl.arange(0, SIDE)[:, None] * SIDE + tl.arange(0, SIDE)
    total = tl.zeros((SIDE, SIDE), tl.float32)
    for step in range(steps):
        total += tl.dot(tl.load(input + step * 16 + tile), tl.load(mat2 + step * 16 + tile))
    tl.store(output + tile, total)


def launch(input, mat2, output, precision):
    kernel[(1,)](input, mat2, output, 7, 128, num_stages=3, num_warps=8)
"""


@pytest.fixture(scope="module")
def scope():
    options = cli.parse(["check", "--dtype", "bfloat16", "--tuning-budget", "1"])
    return settings.choose_scope(options, "cpu")


@pytest.fixture(scope="module")
def worker_for(scope):
    workers = []

    @functools.cache
    def worker_for(target):
        workers.append(Worker(scope, "cpu", timeout=600, target=target))
        return workers[-1]

    yield worker_for
    for worker in workers:
        worker.stop()


@pytest.mark.thorough
@pytest.mark.parametrize("operator", ROWS)
@pytest.mark.parametrize("name", DSLS)
@pytest.mark.parametrize("target", TARGETS)
def test_every_bucket_has_a_candidate_that_fits(target, name, operator, scope, worker_for):
    subject = Subject(operator, name, "tuned")
    trials = worker_for(target).call(limits.try_all, scope, subject, Share())
    assert len(trials) > len(BUCKETS.get(operator, ()))
    assert [(one.task, one.reason) for one in trials if one.status != "ok"] == []


@pytest.mark.thorough
@pytest.mark.parametrize(("target", "status"), [("sm_80", 0), ("sm_89", 1)])
def test_check_holds_a_kernel_to_its_targets_limit(target, status, tmp_path):
    (tmp_path / "mine/kernels").mkdir(parents=True)
    (tmp_path / "mine/kernels/bmm.py").write_text(TOO_LARGE)
    call = "check --add-backend mine --backends mine --ops bmm --directions forward --dtype float16"
    result = dslbench(*call.split(), "--target", target, cwd=tmp_path)
    assert result.returncode == status, result.stdout + result.stderr
    assert ["Every call fits sm_80", "Hardware limit: 101376"][status] in result.stdout
