import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import flat_offsets, span
from ops.triton.kernels.rms_norm import load_gain

TAKES = ("unit_offset",)


@triton.jit
def fused_add_rms_norm_kernel(
    input,
    residual,
    weight,
    output,
    total,
    input_strides,
    residual_strides,
    weight_stride,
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
    residual += flat_offsets(rows, shape, residual_strides)

    squares = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for block in range(tl.cdiv(n, BLOCK_N)):
        cols = span(block, BLOCK_N)[None, :]
        mask = (rows < m) & (cols < n)
        x = tl.load(input + cols * input_strides[-1], mask, other=0).to(tl.float32)
        x += tl.load(residual + cols * residual_strides[-1], mask, other=0)
        tl.store(total + rows * n + cols, x, mask)
        squares += x * x
    scale = tl.rsqrt(tl.sum(squares, 1) / n + eps)[:, None]

    for block in range(tl.cdiv(n, BLOCK_N)):
        cols = span(block, BLOCK_N)[None, :]
        mask = (rows < m) & (cols < n)
        x = tl.load(input + cols * input_strides[-1], mask).to(tl.float32)
        y = (x + tl.load(residual + cols * residual_strides[-1], mask)) * scale
        if weight is not None:
            y *= load_gain(weight + cols * weight_stride, cols < n, unit_offset)
        tl.store(output + rows * n + cols, y, mask)


def normalize(
    kernel: triton.JITFunction,
    input: Tensor,
    residual: Tensor,
    weight: Tensor | None,
    output: Tensor,
    total: Tensor,
    eps: float,
    unit_offset: bool = False,
    /,
    **config: int,
) -> None:
    shape, n = input.shape[:-1], input.shape[-1]
    m = shape.numel()
    grid = (triton.cdiv(m, config["BLOCK_M"]),)
    strides = input.stride(), residual.stride(), None if weight is None else weight.stride(0)
    kernel[grid](
        input,
        residual,
        weight,
        output,
        total,
        *strides,
        tuple(shape),
        m,
        n,
        eps,
        unit_offset,
        **config,
    )


@autotune(spaces.ROWS)
def launch(*arguments, **config: int) -> None:
    normalize(fused_add_rms_norm_kernel, *arguments, **config)
