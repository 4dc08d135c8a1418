"""A row that fits one block is read once."""

import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.fused_add_rms_norm import normalize
from ops.triton.kernels.indexing import flat_offsets, span
from ops.triton.kernels.rms_norm import load_gain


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
    rows, cols = span(tl.program_id(0), BLOCK_M)[:, None], span(0, BLOCK_N)[None, :]
    mask = (rows < m) & (cols < n)
    input += flat_offsets(rows, shape, input_strides) + cols * input_strides[-1]
    residual += flat_offsets(rows, shape, residual_strides) + cols * residual_strides[-1]
    # Every load comes first, so that a decoding step waits for memory only once.
    gain = 1 if weight is None else load_gain(weight + cols * weight_stride, cols < n, unit_offset)
    x = tl.load(input, mask, other=0).to(tl.float32) + tl.load(residual, mask, other=0)
    tl.store(total + rows * n + cols, x, mask)
    y = x * tl.rsqrt(tl.sum(x * x, 1) / n + eps)[:, None] * gain
    tl.store(output + rows * n + cols, y, mask)


def accepts(input: Tensor, *_: object) -> bool:
    return input.shape[-1] <= spaces.LONGEST_WHOLE_ROW


@autotune(spaces.WHOLE_ROWS)
def launch(*arguments, **config: int) -> None:
    normalize(fused_add_rms_norm_kernel, *arguments, **config)
