import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.gathering import look_up
from ops.triton.kernels.indexing import span, tile_offsets
from ops.triton.kernels.mm import product


@triton.jit
def gather_matmul_col_kernel(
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
    neurons,
    activation: tl.constexpr,
    precision: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    rows = span(tl.program_id(0) // tl.cdiv(n, BLOCK_N), BLOCK_M)
    cols = span(tl.program_id(0) % tl.cdiv(n, BLOCK_N), BLOCK_N)
    chosen = look_up(index, index_stride, cols, n, neurons)
    x = product(
        input,
        weight,
        input_strides,
        weight_strides,
        rows,
        chosen,
        m,
        neurons,
        k,
        precision,
        BLOCK_K,
    )
    if bias is not None:
        x += tl.load(bias + chosen * bias_stride, chosen < neurons, other=0)[None, :]
    if activation == "relu":
        x = tl.where(x < 0, 0, x)
    elif activation == "gelu":
        x *= 0.5 + 0.5 * tl.erf(x * 0.5**0.5)
    elif activation == "silu":
        x *= tl.sigmoid(x)
    mask = (rows[:, None] < m) & (cols[None, :] < n)
    tl.store(output + tile_offsets(rows, cols, output_strides), x, mask)


@autotune(spaces.GATHER_COL)
def launch(
    input: Tensor,
    weight: Tensor,
    index: Tensor,
    bias: Tensor | None,
    output: Tensor,
    activation: str | None,
    precision: str,
    **config: int,
) -> None:
    (m, n), (neurons, k) = output.shape, weight.shape
    grid = (triton.cdiv(m, config["BLOCK_M"]) * triton.cdiv(n, config["BLOCK_N"]),)
    bias_stride = None if bias is None else bias.stride(0)
    strides = input.stride(), weight.T.stride(), index.stride(0), bias_stride, output.stride()
    gather_matmul_col_kernel[grid](
        input,
        weight,
        index,
        bias,
        output,
        *strides,
        m,
        n,
        k,
        neurons,
        activation,
        precision,
        **config,
    )
