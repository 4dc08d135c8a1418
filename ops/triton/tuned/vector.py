"""One or two rows by a weight. Many small programs stream it, with no tensor cores and no split."""

import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.machine.internals import overlapping
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import span, tile_offsets
from ops.triton.runtime import strides_of


@triton.jit
def load_weights(mat2, inner, k):
    return tl.load(mat2 + inner, inner < k, 0, eviction_policy="evict_first")


@triton.jit
def terms(input, stride, weights, rows, inner, m, k):
    x = tl.load(input + inner * stride, (rows[:, None, None] < m) & (inner < k), 0)
    products = x.to(tl.float32) * weights.to(tl.float32)
    # A thread adds up its own eight at once, which leaves registers for more programs.
    return tl.sum(products.reshape(x.shape[0], weights.shape[1], x.shape[2] // 8, 8), 3)


@triton.jit
def vector_kernel(
    input,
    mat2,
    output,
    addend,
    strides,
    m: tl.constexpr,
    n,
    k: tl.constexpr,
    beta,
    alpha,
    OVERLAP: tl.constexpr,
    STAGES: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    rows, cols = tl.arange(0, BLOCK_M), span(tl.program_id(0), BLOCK_N)
    input += rows[:, None, None] * strides[0][0]
    mat2 += tl.minimum(cols, n - 1)[None, :, None] * strides[1][1]

    # The first weights arrive while the kernel before this one still computes the input.
    block = tl.arange(0, BLOCK_K)[None, None, :]
    first = load_weights(mat2, block, k)
    if OVERLAP:
        tl.extra.cuda.gdc_wait()
    sums = tl.zeros((BLOCK_M, BLOCK_N, BLOCK_K // 8), tl.float32)
    for start in tl.range(BLOCK_K, k, BLOCK_K, num_stages=STAGES):
        weights = load_weights(mat2, start + block, k)
        sums += terms(input, strides[0][1], weights, rows, start + block, m, k)
    sums += terms(input, strides[0][1], first, rows, block, m, k)

    result, mask = alpha * tl.sum(sums, 2), (rows[:, None] < m) & (cols < n)
    if addend is not None:
        result += beta * tl.load(addend + tile_offsets(rows, cols, strides[3]), mask).to(tl.float32)
    tl.store(output + tile_offsets(rows, cols, strides[2]), result, mask)


@autotune(spaces.VECTOR)
def multiply(
    input: Tensor,
    mat2: Tensor,
    output: Tensor,
    addend: Tensor | None,
    beta: float,
    alpha: float,
    **config: int,
) -> None:
    tensors, (m, n) = (input, mat2, output, addend), output.shape
    scalars = m, n, len(mat2), beta, alpha, overlapping(), config["num_stages"]
    grid = (triton.cdiv(n, config["BLOCK_N"]),)
    vector_kernel[grid](*tensors, strides_of(*tensors), *scalars, **config)
