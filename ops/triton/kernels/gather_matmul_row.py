import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.gathering import look_up
from ops.triton.kernels.indexing import span, tile_offsets


@triton.jit
def gather_matmul_row_kernel(
    input,
    weight,
    index,
    bias,
    output,
    input_strides,
    weight_strides,
    index_stride,
    bias_stride,
    output_strides,
    m,
    n,
    k,
    count,
    neurons,
    precision: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    rows = span(tl.program_id(0) // tl.cdiv(n, BLOCK_N), BLOCK_M)
    cols = span(tl.program_id(0) % tl.cdiv(n, BLOCK_N), BLOCK_N)
    accumulator = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for start in range(0, k, BLOCK_K):
        inner = start + tl.arange(0, BLOCK_K)
        chosen = look_up(index, index_stride, inner, count, neurons)
        mask = (rows[:, None] < m) & (inner[None, :] < k)
        left = tl.load(input + tile_offsets(rows, inner, input_strides), mask, other=0)
        mask = (chosen[:, None] < neurons) & (cols[None, :] < n)
        right = tl.load(weight + tile_offsets(chosen, cols, weight_strides), mask, other=0)
        accumulator = tl.dot(left, right, accumulator, input_precision=precision)
    if bias is not None:
        accumulator += tl.load(bias + cols * bias_stride, cols < n)[None, :]
    mask = (rows[:, None] < m) & (cols[None, :] < n)
    tl.store(output + tile_offsets(rows, cols, output_strides), accumulator, mask)


@autotune(spaces.GATHER_ROW)
def launch(
    input: Tensor,
    weight: Tensor,
    index: Tensor,
    bias: Tensor | None,
    output: Tensor,
    precision: str,
    **config: int,
) -> None:
    (m, k), (neurons, n) = input.shape, weight.shape
    grid = (triton.cdiv(m, config["BLOCK_M"]) * triton.cdiv(n, config["BLOCK_N"]),)
    bias_stride = None if bias is None else bias.stride(0)
    strides = input.stride(), weight.stride(), index.stride(0), bias_stride, output.stride()
    gather_matmul_row_kernel[grid](
        input,
        weight,
        index,
        bias,
        output,
        *strides,
        m,
        n,
        k,
        len(index),
        neurons,
        precision,
        **config,
    )
