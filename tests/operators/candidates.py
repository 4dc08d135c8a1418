"""Calls that between them reach every row of every tuning table.

Run as a program, it reads lines of a DSL's name and an operator's, and compiles those for sm_90.
"""

import functools
import json
import sys

import pytest
import torch

import ops
from dslbench.cases.catalog import all_cases, case_named
from dslbench.measure.checker import backward_call
from dslbench.results.names import BACKWARD, DIRECTIONS
from ops.shared import tuning
from ops.shared.machine import internals
from tests.operators.options import OPTIONS
from tests.support import ATTENTION, CACHE_WRITE, COMPLETE_DSLS

# Beside each case's paper size in float16. A tier is named where the other would add no table.
OTHER_CALLS = {
    "cache_attention": [
        ((2, 8, 2, 256, 128, 40), torch.float16, "plain"),
        ((2, 8, 2, 256, 64), torch.float32, "plain"),
    ],
    "mm": [
        ((2, 4096, 4096), torch.float16),
        ((50, 4096, 4096), torch.float16, "tuned"),
        ((1100, 4096, 4096), torch.float16, "tuned"),
        ((256, 256, 256), torch.float32),
    ],
    "conv2d": [((2, 32, 16, 128, 3), torch.float32)],
    "gather_matmul_row": [((16, 2048, 4096, 3277), torch.float16)],
    "grouped_gemm": [
        ((1024, 2048, 1536, 128), torch.float16, "tuned"),
        ((256, 256, 256, 4), torch.float32, "plain"),
    ],
    "grouped_gemm_backward": [((256, 256, 256, 4), torch.float32, "plain")],
    "sparse_bwd_dw": [((2048, 2048, 512, 1, 64), torch.float32)],
    ATTENTION: [
        ((2, 4, 1, 128), torch.float16),
        ((2, 4, 256, 256), torch.float16),
        ((2, 4, 256, 64), torch.float32),
    ],
    f"{ATTENTION}_backward": [
        ((2, 4, 200, 128), torch.float16, "tuned"),
        ((2, 4, 256, 256), torch.float16, "tuned"),
        ((2, 4, 256, 64), torch.float32, "plain"),
    ],
}
# The others launch the kernels of these, or of a forward pass.
_REPEATS = ("addmm_backward", "bmm_backward", "mm_backward")
ROWS = [
    case.name
    for direction in DIRECTIONS
    for case in all_cases(direction=direction).values()
    if case.name not in _REPEATS
]


def calls(name, operator):
    """Each tier's function with a shape and a dtype."""
    case = case_named(operator)
    for shape, dtype, *tiers in [(case.full, torch.float16), *OTHER_CALLS.get(operator, [])]:
        backends = (ops.get_backend(name, tier) for tier in tiers or ops.TIERS)
        for function in dict.fromkeys(getattr(backend, case.operator) for backend in backends):
            yield function, shape, dtype


def backward_of(case, function, arguments):
    with pytest.MonkeyPatch.context() as patch:  # The forward pass need not even compile.
        patch.setattr(tuning.Tuner, "__call__", lambda *_: None)
        with internals.compile_only():
            return backward_call(function, arguments, {}, case.constant)


def fused_kernels(name):
    """The first candidates with every flag set, which between them hold all the optional code."""
    for tier in ops.TIERS:
        shapes = (64, 256), (4, 256, 256), (64, 2)
        leaves = [torch.ones(shape, dtype=torch.float16, requires_grad=True) for shape in shapes]
        routing = torch.full((4,), 32), torch.arange(128)
        flags = {"topk": 2, "permute_x": True, "permute_y": True, "sum_topk": True}
        with internals.compile_only() as kernels:
            product = ops.get_backend(name, tier).grouped_gemm
            output = product(*leaves[:2], *routing, topk_weights=leaves[2], **flags)
            torch.autograd.grad(output, leaves, output)
        yield from kernels


def option_kernels(name, case):
    """The first candidates of each tier, with the operator's option."""
    arguments = [*case.arguments(lambda *size: torch.ones(size, dtype=torch.float16), *case.full)]
    options = OPTIONS.get(case.operator)
    if case.operator == "rms_norm":  # With a weight.
        arguments[1:] = [arguments[0].new_ones(arguments[0].shape[-1])]
    if case.operator == CACHE_WRITE:
        arguments[3:5], options = (table[..., :24] for table in arguments[3:5]), {"rotary_dim": 48}
    for tier in ops.TIERS:
        function = functools.partial(
            ops.get_backend(name, tier).operators[case.operator], **options
        )
        call = functools.partial(function, *arguments)
        if case.direction == BACKWARD:
            call = backward_of(case, function, arguments)
        with internals.compile_only() as kernels:
            call()
        yield from kernels


def compile_all(name, operator):
    if operator == "grouped_gemm_backward":
        yield from (describe(kernel, torch.float16) for kernel in fused_kernels(name))
    case = case_named(operator)
    if name in COMPLETE_DSLS and case.operator in (*OPTIONS, CACHE_WRITE):
        yield from (describe(kernel, torch.float16) for kernel in option_kernels(name, case))
    for function, shape, dtype in calls(name, operator):
        arguments = case.arguments(lambda *size, dtype=dtype: torch.ones(size, dtype=dtype), *shape)
        call = functools.partial(function, *arguments)
        if case.direction == BACKWARD:
            call = backward_of(case, function, arguments)
        with internals.compile_only() as kernels:
            for _ in tuning.each_candidate():
                call()
        tuned = function is not getattr(ops.get_backend(name, "plain"), case.operator)
        yield from (describe(kernel, dtype, tuned) for kernel in kernels)


def describe(kernel, dtype, tuned=False):
    return kernel and {
        "dtype": str(dtype),
        "tuned": tuned,
        "arch": kernel.metadata.target.arch,
        "shared": kernel.metadata.shared,
        "dot": "tt.dot" in kernel.asm["ttir"],
        "tensor_cores": "mma" in kernel.asm["ptx"],
        "narrow_loads": "ld.global.b16" in kernel.asm["ptx"],
    }


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(list(compile_all(*line.split()))), flush=True)
