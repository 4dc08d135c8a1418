"""Which configurations the trials launch on a GPU. The kernels are stand-ins, on the CPU."""

import itertools
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch.nn.functional as F

from dslbench.measure import trials
from ops.shared import tuning

LIKELIEST, SMALLEST, OTHER = CANDIDATES = [
    {"BLOCK_M": 128, "BLOCK_N": 64, "num_warps": 4, "num_stages": 3},
    {"BLOCK_M": 128, "BLOCK_N": 32, "num_warps": 8, "num_stages": 3},
    {"BLOCK_M": 64, "BLOCK_N": 64, "num_warps": 4, "num_stages": 3},
]


def tuned(candidates, launched):
    space = tuning.Space(lambda x: {}, lambda *_: candidates, {})
    return tuning.autotune(space)(lambda x, **config: launched.append(config))


@pytest.fixture
def launches(monkeypatch):
    """Of the forward and of the backward kernel, in all of a subject's trials."""

    def of(operator, candidates=CANDIDATES):
        forward, backward = [], []

        def silu(x):
            tuned(candidates, forward)(x)
            if x.requires_grad:
                x.register_hook(tuned(candidates, backward))
            return F.silu(x)

        monkeypatch.setattr(trials, "function_of", lambda _: silu)
        monkeypatch.setattr(trials, "_repeat", lambda *_: None)
        scope = SimpleNamespace(interpreted=False, device="cpu", dtype="float32")
        made = trials.try_all(scope, trials.Subject(operator, "triton", "plain"), trials.Share())
        assert {trial.status for trial in made} == {"ok"}
        return [[one for one, _ in itertools.groupby(own)] for own in (forward, backward)]

    return of


def test_the_edges_take_the_smallest_tile_and_then_every_candidate_runs(launches):
    assert launches("silu") == [[LIKELIEST, SMALLEST, *CANDIDATES], []]


def test_a_kernel_that_is_laid_out_by_hand_keeps_its_first_candidate(launches):
    candidates = [{"BLOCK_N": 16, "num_warps": 4}, {"BLOCK_N": 8, "num_warps": 4}]
    assert launches("silu", candidates) == [candidates, []]


def test_a_backward_tries_its_own_candidates_behind_one_forward_kernel(launches):
    forward, backward = launches("silu_backward")
    assert forward == [LIKELIEST, SMALLEST, LIKELIEST]
    assert backward == [LIKELIEST, SMALLEST, *CANDIDATES]


@pytest.mark.parametrize(
    ("operator", "has_candidates"),
    [("addmm_backward", False), ("add_backward", True), ("grouped_gemm_backward", True)],
)
def test_a_backward_with_no_kernel_of_its_own_tries_no_candidates(
    operator, has_candidates, monkeypatch
):
    monkeypatch.setattr(trials, "checker_for", lambda *_: Mock())
    monkeypatch.setattr(trials, "_calls", lambda *_: [])
    monkeypatch.setattr(trials, "_repeat", lambda *_: None)
    scope = SimpleNamespace(interpreted=False, device="cpu", dtype="float32")
    made = trials.try_all(scope, trials.Subject(operator, "triton", "plain"), trials.Share())
    assert [trial.task for trial in made[1:]] == ["tuning candidate 1"] * has_candidates
