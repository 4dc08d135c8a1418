import triton
from torch import Tensor
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from ops.gluon.kernels.indexing import flat_offsets, own_rows
from ops.toolkit import autotune, spaces


@gluon.jit
def softmax_kernel(
    input,
    output,
    input_strides,
    output_strides,
    shape,
    m,
    n,
    BLOCK_M: gl.constexpr,
    BLOCK_N: gl.constexpr,
):
    rows, first = own_rows(input, BLOCK_M, BLOCK_N)
    input += flat_offsets(rows, shape, input_strides)
    output += flat_offsets(rows, shape, output_strides)

    peak = gl.full([BLOCK_M], float("-inf"), gl.float32, gl.SliceLayout(1, rows.type.layout))
    total = gl.zeros_like(peak)
    for block in range(gl.cdiv(n, BLOCK_N)):
        cols = gl.cast(block, gl.int64) * BLOCK_N + first
        mask = (rows < m) & (cols < n)
        x = gl.load(input + cols * input_strides[-1], mask, other=float("-inf")).to(gl.float32)
        new_peak = gl.maximum(peak, gl.max(x, 1))
        shift = gl.where(new_peak == float("-inf"), 0, new_peak)  # -inf minus -inf is NaN.
        total = total * gl.exp(peak - shift) + gl.sum(gl.exp(x - shift[:, None]), 1)
        peak = new_peak

    for block in range(gl.cdiv(n, BLOCK_N)):
        cols = gl.cast(block, gl.int64) * BLOCK_N + first
        mask = (rows < m) & (cols < n)
        y = gl.exp(gl.load(input + cols * input_strides[-1], mask) - peak[:, None]) / total[:, None]
        gl.store(output + cols * output_strides[-1], y, mask)


@autotune(spaces.ROWS)
def launch(input: Tensor, output: Tensor, **config: int) -> None:
    shape, n = input.shape[:-1], input.shape[-1]
    m = shape.numel()
    grid = (triton.cdiv(m, config["BLOCK_M"]),)
    strides = input.stride(), output.stride()
    softmax_kernel[grid](input, output, *strides, tuple(shape), m, n, **config)
