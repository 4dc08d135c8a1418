"""Offsets and sizes past 32 bits."""

import types

import pytest
import torch

import ops
from dslbench.measure.checker import Checker, GradientChecker, tensors_of
from ops.shared import tuning
from ops.shared.binding.catalog import written_names
from tests.operators.calls import BACKWARD_CALLS, CALLS
from tests.support import CONSTANT, DEVICE, LANGUAGES, check, random

pytestmark = pytest.mark.xdist_group("large")  # On one worker, or they would fill the GPU.


@pytest.fixture(scope="module")
def vast():
    """Over 2**31 elements. On the CPU, only the pages that a test touches take memory."""
    yield torch.empty(2**31 + 2**28, dtype=torch.float16, device=DEVICE)
    torch.cuda.empty_cache()


def spread_over(vast, tensors):
    spread = []
    for place, tensor in enumerate(tensors):
        # The stride fits 32 bits, and its product with the last index does not.
        dim = max(range(tensor.ndim), key=tensor.size)
        strides = list(tensor.stride())
        strides[dim] = (2**31 // max(tensor.shape[dim] - 1, 2) // 8 + 1) * 8
        spread.append(vast.as_strided(tensor.shape, strides, place * 2**16).copy_(tensor))
    return spread


@pytest.mark.thorough("helion")
@pytest.mark.parametrize("call", CALLS, ids=str)
@pytest.mark.parametrize("name", LANGUAGES)
def test_offsets_past_int32(name, call, vast):
    tensors = call.tensors()
    expected = Checker(call.operator, tensors, call.options).reference
    spread = spread_over(vast, tensors)
    limits = {"rtol": 1e-2, "atol": 1e-2, "check_dtype": False}
    torch.testing.assert_close(tensors_of(call(name, *spread)), expected, **limits)
    for place in written_names(call.operator).values():
        call(ops.BASELINE, *tensors)
        torch.testing.assert_close(spread[place], tensors[place], **limits)


@pytest.mark.thorough("helion", "ninetoothed")
@pytest.mark.needs("{}_backward")
@pytest.mark.parametrize("call", [c for c in BACKWARD_CALLS if "mm" not in c.operator], ids=str)
@pytest.mark.parametrize("name", LANGUAGES)
def test_gradients_with_offsets_past_int32(name, call, vast):
    constant = CONSTANT.get(call.operator, ())
    checker = GradientChecker(call.operator, call.tensors(), call.options, constant=constant)
    operator = ops.get_backend(name, call.tier).operators[call.operator]
    room = types.SimpleNamespace(args=spread_over(vast, checker.args), kwargs=call.options)
    found = checker.bind(operator, room)()
    torch.testing.assert_close(found, checker.reference, rtol=1e-2, atol=1e-2, check_dtype=False)


@pytest.mark.gpu
@pytest.mark.parametrize("name", LANGUAGES)
def test_more_than_int32_elements(name):
    backend = ops.get_backend(name)
    x = torch.randn(2**23 + 16, 256, dtype=torch.bfloat16, device=DEVICE)
    weight = random(256, 256, dtype=torch.bfloat16)
    calls = {"rms_norm": (), "softmax": (), "silu": (), "add": (weight[0],), "mm": (weight.T,)}
    with tuning.forced(tuning.likeliest):
        for operator, rest in calls.items():
            last_rows = getattr(backend, operator)(x, *rest)[-32:].clone()
            expected = check(backend, operator, x[-32:].clone(), *rest)
            torch.testing.assert_close(last_rows, expected, rtol=2e-2, atol=1e-3)
        one_row = backend.rms_norm(x.view(1, -1))[0, -256:].float()
    # The row's RMS is 1.
    torch.testing.assert_close(one_row, x[-1].float(), rtol=2e-2, atol=1e-3)
    del x
    torch.cuda.empty_cache()
