"""A row that fits one block is read once."""

import triton
from torch import Tensor
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from ops.gluon.kernels.indexing import flat_offsets, own_rows
from ops.gluon.kernels.rms_norm import load_gain
from ops.toolkit import autotune, spaces


@gluon.jit
def rms_norm_kernel(
    input,
    weight,
    output,
    input_strides,
    weight_stride,
    output_strides,
    shape,
    m,
    n,
    eps,
    unit_offset: gl.constexpr,
    BLOCK_M: gl.constexpr,
    BLOCK_N: gl.constexpr,
):
    rows, cols = own_rows(input, BLOCK_M, BLOCK_N)
    mask = (rows < m) & (cols < n)
    input += flat_offsets(rows, shape, input_strides) + cols * input_strides[-1]
    output += flat_offsets(rows, shape, output_strides) + cols * output_strides[-1]
    x = gl.load(input, mask, other=0).to(gl.float32)
    y = x * gl.rsqrt(gl.sum(x * x, 1) / n + eps)[:, None]
    if weight is not None:
        y *= load_gain(weight + cols * weight_stride, cols < n, unit_offset)
    gl.store(output, y, mask)


def accepts(input: Tensor, *_: object) -> bool:
    return input.shape[-1] <= spaces.LONGEST_WHOLE_ROW


@autotune(spaces.WHOLE_ROWS)
def launch(
    input: Tensor,
    weight: Tensor | None,
    output: Tensor,
    eps: float,
    unit_offset: bool = False,
    **config: int,
) -> None:
    shape, n = input.shape[:-1], input.shape[-1]
    m = shape.numel()
    grid = (triton.cdiv(m, config["BLOCK_M"]),)
    strides = input.stride(), None if weight is None else weight.stride(0), output.stride()
    rms_norm_kernel[grid](
        input, weight, output, *strides, tuple(shape), m, n, eps, unit_offset, **config
    )
