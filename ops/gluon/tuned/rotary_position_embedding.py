"""Interleaved pairs are read in full-width loads, and taken apart in registers."""

import triton
from torch import Tensor
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from ops.gluon.kernels.indexing import axes, flat_offsets, run_of, tile_layout
from ops.toolkit import autotune, spaces


@gluon.jit
def locate(tensor, strides, shape, m, n, ROWS: gl.constexpr, COLS: gl.constexpr, run: gl.constexpr):
    """The pointers and the mask of this program's tile."""
    rows, cols = axes(ROWS, COLS, tile_layout([ROWS, COLS], run, gl.num_warps()))
    rows += (gl.program_id(0) // gl.cdiv(n, COLS) + 0 * m) * ROWS  # As wide as `m`.
    cols += gl.program_id(0) % gl.cdiv(n, COLS) * COLS
    tensor += flat_offsets(rows, shape, strides) + cols.to(gl.int64) * strides[-1]
    return tensor, (rows < m) & (cols < n)


@gluon.jit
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
    BLOCK_M: gl.constexpr,
    BLOCK_N: gl.constexpr,
):
    # With runs of half the length, a thread holds the angles of its own pairs.
    run: gl.constexpr = run_of(input.dtype.element_ty)
    sine = gl.load(*locate(sin, sin_strides, shape, m, n, BLOCK_M, BLOCK_N, run // 2))
    cosine = gl.load(*locate(cos, cos_strides, shape, m, n, BLOCK_M, BLOCK_N, run // 2))
    input, mask = locate(input, input_strides, shape, m, 2 * n, BLOCK_M, 2 * BLOCK_N, run)
    output, _ = locate(output, output_strides, shape, m, 2 * n, BLOCK_M, 2 * BLOCK_N, run)
    x, y = gl.split(gl.load(input, mask).to(gl.float32).reshape(BLOCK_M, BLOCK_N, 2))
    sine, cosine = gl.convert_layout(sine, x.type.layout), gl.convert_layout(cosine, x.type.layout)
    rotated = gl.join(x * cosine - y * sine, x * sine + y * cosine).reshape(BLOCK_M, 2 * BLOCK_N)
    gl.store(output, gl.convert_layout(rotated, output.type.layout), mask)


def accepts(input: Tensor, sin: Tensor, cos: Tensor, output: Tensor, interleaved: bool) -> bool:
    return interleaved and input.shape[-1] < 2**30


@autotune(spaces.ROTARY)
def launch(input: Tensor, sin: Tensor, cos: Tensor, output: Tensor, _: bool, **config: int) -> None:
    shape, n = sin.shape[:-1], sin.shape[-1]
    m = shape.numel()
    grid = (triton.cdiv(m, config["BLOCK_M"]) * triton.cdiv(n, config["BLOCK_N"]),)
    strides = input.stride(), sin.stride(), cos.stride(), output.stride()
    rotary_kernel[grid](input, sin, cos, output, *strides, tuple(shape), m, n, **config)
