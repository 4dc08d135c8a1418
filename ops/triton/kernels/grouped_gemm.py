import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.operators.grouped_gemm import count_rows, summing
from ops.shared.tuning import autotune
from ops.triton.kernels import sum_to
from ops.triton.kernels.experts import extent, load_rows, load_sizes, route, sum_before
from ops.triton.kernels.indexing import span, tile_offsets
from ops.triton.kernels.mm import product
from ops.triton.runtime import strides_of


@triton.jit
def locate(sizes, m, n, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr):
    """Programs go down an expert's rows first, so that they share its weights."""
    tiles = tl.cdiv(sizes, BLOCK_M) * tl.cdiv(n, BLOCK_N)
    expert = tl.sum(tl.cumsum(tiles) <= tl.program_id(0)).to(tl.int64)
    first, end = extent(sizes, expert, m)
    tile = tl.program_id(0) - sum_before(tiles, expert)
    down = tl.maximum(tl.cdiv(end - first, BLOCK_M), 1)
    return expert, first + tile % down * BLOCK_M, end, tile // down


@triton.jit
def weigh(result, topk_weights, partner, partials, strides, slots, targets, block, m, n, topk):
    if partner is not None:
        cols = span(block, result.shape[1])
        other = load_rows(partner, strides[6], targets // topk, cols, m // topk, n)
        tl.store(partials + slots * strides[7][0] + block, tl.sum(result * other, 1), slots < m)
    if topk_weights is not None:
        result *= tl.load(topk_weights + slots * strides[4][0], slots < m)[:, None]
    return result


@triton.jit
def grouped_gemm_kernel(
    input,
    weight,
    group_sizes,
    gather_indices,
    topk_weights,
    output,
    partner,
    partials,
    strides,
    experts,
    m,
    n,
    k,
    input_topk: tl.constexpr,
    output_topk: tl.constexpr,
    permute_x: tl.constexpr,
    permute_y: tl.constexpr,
    precision: tl.constexpr,
    BLOCK_E: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    sizes = load_sizes(group_sizes, strides[2], experts, m, BLOCK_E)
    expert, top, end, block = locate(sizes, m, n, BLOCK_M, BLOCK_N)
    if top < end and block * BLOCK_N < n:
        rows, slots = route(gather_indices, strides[3], top + tl.arange(0, BLOCK_M), end, m)
        sources, targets = slots // input_topk if permute_x else rows, slots if permute_y else rows
        cols, tokens = span(block, BLOCK_N), m // input_topk
        matrix = weight + expert * strides[1][0]
        result = product(
            input, matrix, strides[0], strides[1], sources, cols, tokens, n, k, precision, BLOCK_K
        )
        result = weigh(
            result,
            topk_weights,
            partner,
            partials,
            strides,
            slots,
            targets,
            block,
            m,
            n,
            output_topk,
        )
        mask = (targets[:, None] < m) & (cols[None, :] < n)
        tl.store(output + tile_offsets(targets, cols, strides[5]), result, mask)


def multiply(
    kernel: triton.JITFunction,
    input: Tensor,
    weight: Tensor,
    group_sizes: Tensor,
    gather_indices: Tensor | None,
    topk_weights: Tensor | None,
    output: Tensor,
    partner: Tensor | None,
    dots: Tensor | None,
    *flags: object,
    **config: int,
) -> None:
    m, (experts, k, n) = count_rows(input, gather_indices), weight.shape
    # Every group may end in a short tile.
    grid = ((m // config["BLOCK_M"] + min(experts, m)) * triton.cdiv(n, config["BLOCK_N"]),)
    sizes = experts, m, n, k, m // len(input), m // len(output)
    with summing(sum_to.launch, m, output, dots, config) as (rows, partials):
        tensors = input, weight, group_sizes, gather_indices, topk_weights, rows, partner, partials
        kernel[grid](*tensors, strides_of(*tensors), *sizes, *flags, **config)


@autotune(spaces.EXPERTS)
def launch(*arguments, **config) -> None:
    multiply(grouped_gemm_kernel, *arguments, **config)
