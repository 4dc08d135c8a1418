"""Interleaved pairs are read in full-width loads, and taken apart in registers."""

import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import flat_offsets, flat_span, span


@triton.jit
def rotary_kernel(
    input,
    sin,
    cos,
    output,
    input_strides,
    sin_strides,
    cos_strides,
    output_strides,
    shape,
    m,
    n,
    backward: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
):
    rows = flat_span(tl.program_id(0) // tl.cdiv(n, BLOCK_N), m, BLOCK_M)[:, None]
    block = tl.program_id(0) % tl.cdiv(n, BLOCK_N)
    cols, features = span(block, BLOCK_N)[None, :], span(block, 2 * BLOCK_N)[None, :]
    table_mask, mask = (rows < m) & (cols < n), (rows < m) & (features < 2 * n)
    sine = tl.load(
        sin + flat_offsets(rows, shape, sin_strides) + cols * sin_strides[-1], table_mask
    )
    cosine = tl.load(
        cos + flat_offsets(rows, shape, cos_strides) + cols * cos_strides[-1], table_mask
    )
    if backward:
        sine = -sine.to(tl.float32)
    input += flat_offsets(rows, shape, input_strides) + features * input_strides[-1]
    output += flat_offsets(rows, shape, output_strides) + features * output_strides[-1]
    x, y = tl.split(tl.load(input, mask).to(tl.float32).reshape(BLOCK_M, BLOCK_N, 2))
    tl.store(output, tl.interleave(x * cosine - y * sine, x * sine + y * cosine), mask)


def accepts(input: Tensor, sin: Tensor, cos: Tensor, output: Tensor, interleaved: bool) -> bool:
    return interleaved


def rotate(
    input: Tensor, sin: Tensor, cos: Tensor, output: Tensor, backward: bool, **config: int
) -> None:
    shape, n = sin.shape[:-1], sin.shape[-1]
    m = shape.numel()
    grid = (triton.cdiv(m, config["BLOCK_M"]) * triton.cdiv(n, config["BLOCK_N"]),)
    strides = input.stride(), sin.stride(), cos.stride(), output.stride()
    rotary_kernel[grid](input, sin, cos, output, *strides, tuple(shape), m, n, backward, **config)


@autotune(spaces.ROTARY)
def launch(input: Tensor, sin: Tensor, cos: Tensor, output: Tensor, _: bool, **config: int) -> None:
    rotate(input, sin, cos, output, False, **config)
