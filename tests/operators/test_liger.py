"""Liger's kernels pass the checks that ours do, or decline the call."""

import pytest

import ops
from tests.support import DTYPES, check, check_gradients, random

pytestmark = pytest.mark.skipif("liger" not in ops.available_backends(), reason="needs the extra")


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize(
    ("operator", "shapes"),
    [
        ("rms_norm", [(3, 7, 75)]),
        ("rms_norm", [(3, 7, 75), (75,)]),
        ("softmax", [(3, 7, 75)]),
        ("swiglu", [(5, 21), (5, 21)]),
    ],
)
def test_matches_the_reference_and_leaves_its_arguments_alone(operator, shapes, dtype):
    tensors = [random(*shape, dtype=dtype) for shape in shapes]
    check(ops.get_backend("liger"), operator, *tensors)
    check_gradients(ops.get_backend("liger"), operator, *tensors)


@pytest.mark.parametrize(
    ("operator", "args"),
    [
        ("softmax", (random(3, 4), 0)),
        ("swiglu", (random(3, 4), random(4))),
        ("rms_norm", (random(0, 4),)),
    ],
)
def test_declines_what_liger_would_get_wrong(operator, args):
    with pytest.raises(NotImplementedError, match="Liger"):
        ops.get_backend("liger").operators[operator](*args)


def test_launches_ligers_own_kernels(launches):
    ops.get_backend("liger").softmax(random(3, 4))
    assert ["liger_kernel" in file.parts for file in launches] == [True]
