"""The checker rejects wrong kernels."""

import math

import pytest
import torch
from functorch.compile import make_boxed_func, nop
from torch._dynamo.backends.common import aot_autograd

import ops
from dslbench.cases.catalog import all_cases
from dslbench.measure import rules
from dslbench.measure.accuracy import CheckError, Error, limits_for, measure_error
from dslbench.measure.checker import Checker, GradientChecker, backward_call
from dslbench.measure.series import Series
from tests.support import DEVICE, DTYPES, python, random


def right(x):
    return x.softmax(-1)


def zeros(x):
    return torch.zeros_like(x)


def one_wrong_element(x):
    output = right(x)
    output[3, 77] += 0.001
    return output


def unwritten_tail(x):
    right(x)  # Leaves the right values in the block that the allocator hands out next.
    output = torch.empty_like(x)
    output.view(-1)[:-1] = right(x).view(-1)[:-1]
    return output


def overwritten_input(x):
    return x.copy_(right(x)).clone()


def slightly_biased(x):
    return right(x) * 1.01


def wider(x):
    return right(x.double())


def transposed(x):
    return right(x).T


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (zeros, "error is 1 at most"),
        (one_wrong_element, r"element \(3, 77\)"),
        (unwritten_tail, r"element \(7, 4095\): nan"),
        (overwritten_input, "argument 0 was overwritten"),
        (slightly_biased, "in RMS"),
        (wider, "output is torch.float64"),
        (transposed, "output has shape"),
    ],
)
def test_a_wrong_kernel_is_rejected(kernel, message, dtype):
    checker = Checker("softmax", [random(8, 4096, dtype=dtype)])
    with pytest.raises(CheckError, match=message):
        checker.run(kernel)
    assert checker.run(right)[1].max < checker.limits.max


def test_a_write_between_a_sliced_inputs_elements_is_caught():
    def kernel(x):
        x.as_strided((1,), (1,), 1).add_(1)
        return right(x)

    with pytest.raises(CheckError, match="overwritten"):
        Checker("softmax", [random(4, 8)[:, ::2]]).run(kernel)


def test_the_error_is_relative_to_the_larger_of_element_and_rms():
    reference = torch.tensor([0.0, 0.0, 0.0, 4.0])  # Its RMS is 2.
    error = measure_error(reference + torch.tensor([1.0, 0, 0, 1]), reference)
    assert (error.max, error.rms) == pytest.approx((0.5, math.sqrt((0.5**2 + 0.25**2) / 4)))


@pytest.mark.parametrize(
    ("output", "reference", "agrees"),
    [
        (math.inf, math.inf, True),
        (math.nan, math.nan, True),
        (math.inf, 1e6, True),
        (0, 0, True),
        (-math.inf, math.inf, False),
        (1, math.inf, False),
        (math.inf, 1, False),
        (math.nan, 1, False),
        (1, math.nan, False),
        (1, 0, False),
    ],
)
def test_special_values_must_sit_in_the_same_places(output, reference, agrees):
    error = measure_error(torch.tensor([output]).half(), torch.tensor([reference]).float())
    assert error.max == (0 if agrees else math.inf)


def test_limits():
    def limits(*arguments):
        found = limits_for(*arguments)
        return found.max, found.rms

    assert limits(torch.float32) == (2e-4, 2e-5)
    assert limits(torch.float16) == limits(torch.bfloat16) == (2e-2, 4e-3)
    assert limits(torch.bfloat16, Error(0.05, 1e-3)) == (0.1, 4e-3)
    assert limits(torch.bfloat16, Error(math.inf, math.inf)) == (2e-2, 4e-3)


def test_every_output_is_checked():
    checker = Checker("fused_add_rms_norm", [random(4, 8), random(4, 8)])
    right = ops.get_backend("torch").fused_add_rms_norm
    checker.run(right)
    with pytest.raises(CheckError, match="worst is element"):
        checker.run(lambda input, residual: (right(input, residual)[0], input))
    with pytest.raises(CheckError, match="1 results, not 2"):
        checker.run(lambda input, residual: right(input, residual)[0])


def test_a_cache_is_checked_like_an_output():
    case = all_cases()["rotary_cache_write"]
    checker = Checker(case.operator, case.inputs(case.quick, torch.float16, DEVICE))
    right = ops.get_backend("torch").rotary_cache_write
    checker.run(right)
    with pytest.raises(CheckError, match="worst is element"):
        checker.run(lambda *args: right(*args[:6], args[6].clone(), *args[7:]))


def test_a_large_tensor_is_measured_in_pieces_with_the_same_result(monkeypatch):
    reference = torch.randn(5, 7).T
    reference[0, 1] = 1e9  # Infinite in float16.
    output = reference.half()
    output[4, 3] += 1
    whole = measure_error(output, reference)
    monkeypatch.setattr("dslbench.measure.accuracy._PIECE", 4)
    pieces = measure_error(output, reference)
    assert (pieces.max, pieces.rms) == pytest.approx((whole.max, whole.rms))
    assert pieces.worst == whole.worst
    assert pieces.worst.startswith("element (4, 3)")


def test_copying_a_checker_changes_no_rule(monkeypatch):
    monkeypatch.delattr(GradientChecker, "__slotnames__", raising=False)
    monkeypatch.setattr(Checker, "__slotnames__", [], raising=False)
    checker = GradientChecker("silu", [random(3)])
    with rules.kept():
        assert checker.given(checker.args).expected is checker.expected


def test_two_results_may_be_one_tensor():
    """As the gradients of a sum's operands are."""
    checker = GradientChecker("fused_add_rms_norm", [random(4, 8), random(4, 8)])
    function = ops.get_backend("torch").fused_add_rms_norm
    series = Series(checker, function)
    for _ in range(4):
        series.between()
        series()
    verdict = checker.run(function)
    series.finish(verdict.error)
    assert verdict.output[2].data_ptr() == verdict.output[3].data_ptr()


def test_a_compiled_backward_gets_its_gradient_in_the_layout_that_an_eager_one_does():
    def noting(graph, examples):
        def backward(*tensors):
            strides.append(tensors[-1].stride())
            return graph(*tensors)

        return make_boxed_func(backward)

    strides, backend = [], aot_autograd(fw_compiler=nop, bw_compiler=noting)
    backward_call(torch.compile(lambda x: x.sin(), backend=backend), [random(3, 5).T], {}, ())()
    assert strides == [(1, 5)]


def test_checking_a_kernel_does_not_import_transformers():
    program = "import sys, dslbench.measure.contest; print('transformers' in sys.modules)"
    assert python("-c", program).stdout.split() == ["False"]
