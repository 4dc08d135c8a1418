"""A row that fits one block is read once."""

import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import span
from ops.triton.kernels.rows import load, pointers
from ops.triton.runtime import launch_rows


@triton.jit
def softmax_backward_kernel(
    output,
    grad_output,
    grad_input,
    strides,
    shape,
    m,
    n,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
):
    rows, cols = span(tl.program_id(0), BLOCK_M)[:, None], span(0, BLOCK_N)[None, :]
    mask = (rows < m) & (cols < n)
    y = load(output, strides[0], shape, rows, cols, mask)
    grad = load(grad_output, strides[1], shape, rows, cols, mask)
    result = y * (grad - tl.sum(y * grad, 1)[:, None])
    tl.store(pointers(grad_input, strides[2], shape, rows, cols), result, mask)


def accepts(output: Tensor, *_: object) -> bool:
    return output.shape[-1] <= spaces.LONGEST_WHOLE_ROW


@autotune(spaces.WHOLE_ROWS)
def launch(*tensors: Tensor, **config: int) -> None:
    launch_rows(softmax_backward_kernel, tensors, **config)
