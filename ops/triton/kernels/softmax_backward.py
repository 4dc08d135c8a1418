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
    rows = span(tl.program_id(0), BLOCK_M)[:, None]
    products = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for block in range(tl.cdiv(n, BLOCK_N)):
        cols = span(block, BLOCK_N)[None, :]
        mask = (rows < m) & (cols < n)
        y = load(output, strides[0], shape, rows, cols, mask)
        products += y * load(grad_output, strides[1], shape, rows, cols, mask)
    mean = tl.sum(products, 1)[:, None]

    for block in range(tl.cdiv(n, BLOCK_N)):
        cols = span(block, BLOCK_N)[None, :]
        mask = (rows < m) & (cols < n)
        y = load(output, strides[0], shape, rows, cols, mask)
        grad = load(grad_output, strides[1], shape, rows, cols, mask)
        tl.store(pointers(grad_input, strides[2], shape, rows, cols), y * (grad - mean), mask)


@autotune(spaces.ROWS)
def launch(*tensors: Tensor, **config: int) -> None:
    launch_rows(softmax_backward_kernel, tensors, **config)
