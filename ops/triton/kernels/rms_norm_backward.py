import triton
import triton.language as tl

from ops.shared import spaces
from ops.shared.gradients.rms_norm import empty_partials
from ops.shared.tuning import autotune
from ops.triton.kernels import sum_to
from ops.triton.kernels.indexing import span
from ops.triton.kernels.rms_norm import load_gain
from ops.triton.kernels.rows import load, pointers
from ops.triton.runtime import launch_rows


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
):
    rows = span(tl.program_id(0), BLOCK_M)[:, None]
    squares = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    products = tl.zeros_like(squares)
    for block in range(tl.cdiv(n, BLOCK_N)):
        cols = span(block, BLOCK_N)[None, :]
        mask = (rows < m) & (cols < n)
        x = load(input, strides[0], shape, rows, cols, mask)
        grad = load(grad_output, strides[2], shape, rows, cols, mask)
        if weight is not None:
            grad *= load_gain(weight + cols * strides[1][0], cols < n, unit_offset, 0)
        squares += x * x
        products += grad * x
    scale = tl.rsqrt(tl.sum(squares, 1) / n + eps)[:, None]
    along = scale * scale * tl.sum(products, 1)[:, None] / n

    for block in range(tl.cdiv(n, BLOCK_N)):
        cols = span(block, BLOCK_N)[None, :]
        mask = (rows < m) & (cols < n)
        x = load(input, strides[0], shape, rows, cols, mask)
        grad = load(grad_output, strides[2], shape, rows, cols, mask)
        if partials is not None:
            # With eps 0, a row past the end has an infinite scale.
            shares = tl.sum(tl.where(rows < m, grad * x * scale, 0), 0)[None, :]
            tl.store(partials + tl.program_id(0).to(tl.int64) * n + cols, shares, cols < n)
        if weight is not None:
            grad *= load_gain(weight + cols * strides[1][0], cols < n, unit_offset)
        result = scale * (grad - along * x)
        if addend is not None:
            result += load(addend, strides[3], shape, rows, cols, mask)
        tl.store(pointers(grad_input, strides[4], shape, rows, cols), result, mask)


def differentiate(kernel: triton.JITFunction, *arguments, **config: int) -> None:
    tensors, (grad_weight, eps, *unit_offset) = arguments[:5], arguments[5:]
    partials = None if grad_weight is None else empty_partials(tensors[0], config)
    launch_rows(kernel, tensors, partials, eps, any(unit_offset), **config)
    if partials is not None:
        sum_to.launch(partials.T, grad_weight, 1.0)


@autotune(spaces.TALL_ROWS)
def launch(*arguments, **config: int) -> None:
    differentiate(rms_norm_backward_kernel, *arguments, **config)
