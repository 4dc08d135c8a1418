"""A few long rows: programs share a row, and a second kernel joins their sums."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import span


@triton.jit
def load(input, strides, row, cols, n):
    pointers = input + row * strides[0] + cols * strides[1]
    return tl.load(pointers, cols < n, other=float("-inf")).to(tl.float32)


@triton.jit
def sum_kernel(input, peaks, totals, input_strides, n, BLOCK_N: tl.constexpr):
    part, row = tl.program_id(0), tl.program_id(1).to(tl.int64)
    x = load(input, input_strides, row, span(part, BLOCK_N), n)
    peak = tl.max(x)
    shift = tl.where(peak == float("-inf"), 0, peak)  # -inf minus -inf is NaN.
    tl.store(peaks + row * tl.num_programs(0) + part, peak)
    tl.store(totals + row * tl.num_programs(0) + part, tl.sum(tl.exp(x - shift)))


@triton.jit
def softmax_kernel(
    input,
    peaks,
    totals,
    output,
    input_strides,
    output_strides,
    n,
    PARTS: tl.constexpr,
    BLOCK_N: tl.constexpr,
):
    cols, row = span(tl.program_id(0), BLOCK_N), tl.program_id(1).to(tl.int64)
    x = load(input, input_strides, row, cols, n)
    parts, count = tl.arange(0, PARTS), tl.num_programs(0)
    each_peak = tl.load(peaks + row * count + parts, parts < count, other=float("-inf"))
    each_total = tl.load(totals + row * count + parts, parts < count, other=0)
    peak = tl.max(each_peak)
    total = tl.sum(each_total * tl.exp(each_peak - peak))
    output += row * output_strides[0] + cols * output_strides[1]
    tl.store(output, tl.exp(x - peak) / total, cols < n)


@autotune(spaces.SHARED_ROWS)
def launch(input: Tensor, output: Tensor, **config: int) -> None:
    m, n = input.shape
    parts = triton.cdiv(n, config["BLOCK_N"])
    sums = input.new_empty(2, m, parts, dtype=torch.float32)
    sum_kernel[parts, m](input, *sums, input.stride(), n, **config)
    strides = input.stride(), output.stride()
    softmax_kernel[parts, m](
        input, *sums, output, *strides, n, triton.next_power_of_2(parts), **config
    )
