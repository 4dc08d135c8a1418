"""The shared tests are too small for a program to take a second tile, and these are not."""

import pytest
import torch

import ops
from ops.shared import tuning
from tests.support import ATTENTION, check, random

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(
        torch.cuda.is_available() and torch.cuda.get_device_capability() != (9, 0),
        reason="needs a Hopper GPU",
    ),
]


@pytest.mark.parametrize("head_size", [40, 64, 128, 256])
@pytest.mark.parametrize(("length", "keys", "is_causal"), [(1100, 1100, True), (200, 333, False)])
def test_attention_over_several_waves(head_size, length, keys, is_causal):
    query = random(3, length, 48, head_size).transpose(1, 2)
    key, value = random(2, 3, 8, keys, head_size)
    options = {"is_causal": is_causal, "enable_gqa": True}
    for _ in tuning.each_candidate():
        check(ops.get_backend("gluon"), ATTENTION, query, key, value, **options)


@pytest.mark.parametrize("addend", [(4104,), (1100, 4104), (1100, 1)], ids=str)
@pytest.mark.parametrize("transposed", [False, True])
def test_a_product_over_several_waves(addend, transposed):
    mat2 = random(4104, 328).T if transposed else random(328, 4104)
    for _ in tuning.each_candidate():
        check(ops.get_backend("gluon"), "addmm", random(*addend), random(1100, 328), mat2, 0.5, -2)
