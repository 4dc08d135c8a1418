"""A row that fits one block is read once, and the weight's gradient adds up in registers."""

import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import span
from ops.triton.kernels.rms_norm import load_gain
from ops.triton.kernels.rms_norm_backward import differentiate
from ops.triton.kernels.rows import load, pointers


@triton.jit
def rms_norm_backward_kernel(
    input,
    weight,
    grad_output,
    addend,
    grad_input,
    strides,
    shape,
    m,
    n,
    partials,
    eps,
    unit_offset: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    STEPS: tl.constexpr,
    STAGES: tl.constexpr,
):
    cols = span(0, BLOCK_N)[None, :]
    gain = (
        1 if weight is None else load_gain(weight + cols * strides[1][0], cols < n, unit_offset, 0)
    )
    shares = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for step in tl.range(STEPS, num_stages=STAGES):
        rows = span(tl.program_id(0) * STEPS + step, BLOCK_M)[:, None]
        mask = (rows < m) & (cols < n)
        x = load(input, strides[0], shape, rows, cols, mask)
        grad = load(grad_output, strides[2], shape, rows, cols, mask)
        result = 0 if addend is None else load(addend, strides[3], shape, rows, cols, mask)
        # With eps 0, a row past the end would have an infinite scale.
        scale = tl.where(rows < m, tl.rsqrt(tl.sum(x * x, 1) / n + eps)[:, None], 0)
        along = scale * scale * tl.sum(grad * gain * x, 1)[:, None] / n
        shares += grad * x * scale
        result += scale * (grad * gain - along * x)
        tl.store(pointers(grad_input, strides[4], shape, rows, cols), result, mask)
    if partials is not None:
        partials += tl.program_id(0).to(tl.int64) * n + cols
        tl.store(partials, tl.sum(shares, 0)[None, :], cols < n)


def accepts(input: Tensor, *_: object) -> bool:
    return input.shape[-1] <= spaces.LONGEST_WHOLE_ROW


@autotune(spaces.BANDS)
def launch(*arguments, **config: int) -> None:
    differentiate(rms_norm_backward_kernel, *arguments, STAGES=config["num_stages"], **config)
