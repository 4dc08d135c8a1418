"""A row that fits one block is read once."""

import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import flat_offsets, span
from ops.triton.kernels.rms_norm import load_gain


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
    rows, cols = span(tl.program_id(0), BLOCK_M)[:, None], span(0, BLOCK_N)[None, :]
    mask = (rows < m) & (cols < n)
    input += flat_offsets(rows, shape, input_strides) + cols * input_strides[-1]
    output += flat_offsets(rows, shape, output_strides) + cols * output_strides[-1]
    x = tl.load(input, mask, other=0).to(tl.float32)
    y = x * tl.rsqrt(tl.sum(x * x, 1) / n + eps)[:, None]
    if weight is not None:
        y *= load_gain(weight + cols * weight_stride, cols < n, unit_offset)
    tl.store(output, y, mask)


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
