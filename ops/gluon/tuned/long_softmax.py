"""A few long rows: programs share a row, and a second kernel joins their sums."""

import torch
import triton
from torch import Tensor
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from ops.gluon.kernels.indexing import own_elements
from ops.toolkit import autotune, spaces


@gluon.jit
def load(input, strides, row, cols, n):
    pointers = input + row * strides[0] + cols.to(gl.int64) * strides[1]
    return gl.load(pointers, cols < n, other=float("-inf")).to(gl.float32)


@gluon.jit
def sum_kernel(input, peaks, totals, input_strides, n, BLOCK_N: gl.constexpr):
    part, row = gl.program_id(0), gl.program_id(1).to(gl.int64)
    x = load(input, input_strides, row, own_elements(input, n, BLOCK_N), n)
    peak = gl.max(x, 0)
    shift = gl.where(peak == float("-inf"), 0, peak)  # -inf minus -inf is NaN.
    gl.store(peaks + row * gl.num_programs(0) + part, peak)
    gl.store(totals + row * gl.num_programs(0) + part, gl.sum(gl.exp(x - shift), 0))


@gluon.jit
def softmax_kernel(
    input,
    peaks,
    totals,
    output,
    input_strides,
    output_strides,
    n,
    PARTS: gl.constexpr,
    BLOCK_N: gl.constexpr,
):
    cols, row = own_elements(input, n, BLOCK_N), gl.program_id(1).to(gl.int64)
    x = load(input, input_strides, row, cols, n)
    layout: gl.constexpr = gl.BlockedLayout([1], [32], [gl.num_warps()], [0])
    parts, count = gl.arange(0, PARTS, layout), gl.num_programs(0)
    each_peak = gl.load(peaks + row * count + parts, parts < count, other=float("-inf"))
    each_total = gl.load(totals + row * count + parts, parts < count, other=0)
    peak = gl.max(each_peak, 0)
    total = gl.sum(each_total * gl.exp(each_peak - peak), 0)
    output += row * output_strides[0] + cols.to(gl.int64) * output_strides[1]
    gl.store(output, gl.exp(x - peak) / total, cols < n)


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
