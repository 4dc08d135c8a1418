import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import flat_offsets, span

TAKES = ("unit_offset",)


@triton.jit
def load_gain(pointers, mask, unit_offset: tl.constexpr, other: tl.constexpr = None):
    gain = tl.load(pointers, mask, other)
    return 1 + gain.to(tl.float32) if unit_offset else gain


@triton.jit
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
    unit_offset: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
):
    rows = span(tl.program_id(0), BLOCK_M)[:, None]
    input += flat_offsets(rows, shape, input_strides)
    output += flat_offsets(rows, shape, output_strides)

    squares = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for block in range(tl.cdiv(n, BLOCK_N)):
        cols = span(block, BLOCK_N)[None, :]
        x = tl.load(input + cols * input_strides[-1], (rows < m) & (cols < n), other=0).to(
            tl.float32
        )
        squares += x * x
    scale = tl.rsqrt(tl.sum(squares, 1) / n + eps)[:, None]

    for block in range(tl.cdiv(n, BLOCK_N)):
        cols = span(block, BLOCK_N)[None, :]
        mask = (rows < m) & (cols < n)
        y = tl.load(input + cols * input_strides[-1], mask) * scale
        if weight is not None:
            y *= load_gain(weight + cols * weight_stride, cols < n, unit_offset)
        tl.store(output + cols * output_strides[-1], y, mask)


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
