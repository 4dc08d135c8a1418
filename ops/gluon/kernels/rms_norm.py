import triton
from torch import Tensor
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from ops.gluon.kernels.indexing import flat_offsets, own_rows
from ops.toolkit import autotune, spaces

TAKES = ("unit_offset",)


@gluon.jit
def load_gain(pointers, mask, unit_offset: gl.constexpr):
    gain = gl.load(pointers, mask)
    return 1 + gain.to(gl.float32) if unit_offset else gain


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
    rows, first = own_rows(input, BLOCK_M, BLOCK_N)
    input += flat_offsets(rows, shape, input_strides)
    output += flat_offsets(rows, shape, output_strides)

    squares = gl.full([BLOCK_M, BLOCK_N], 0, gl.float32, rows.type.layout)
    for block in range(gl.cdiv(n, BLOCK_N)):
        cols = gl.cast(block, gl.int64) * BLOCK_N + first
        mask = (rows < m) & (cols < n)
        x = gl.load(input + cols * input_strides[-1], mask, other=0).to(gl.float32)
        squares += x * x
    scale = gl.rsqrt(gl.sum(squares, 1) / n + eps)[:, None]

    for block in range(gl.cdiv(n, BLOCK_N)):
        cols = gl.cast(block, gl.int64) * BLOCK_N + first
        mask = (rows < m) & (cols < n)
        y = gl.load(input + cols * input_strides[-1], mask) * scale
        if weight is not None:
            y *= load_gain(weight + cols * weight_stride, cols < n, unit_offset)
        gl.store(output + cols * output_strides[-1], y, mask)


@autotune(spaces.ROWS)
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
