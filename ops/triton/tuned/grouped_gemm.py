"""Tensor descriptors move the weights, and the rows too where those are in order."""

import triton
import triton.language as tl
from torch import Tensor

from ops.shared.tuning import autotune
from ops.shared.views.relayout import column_major
from ops.triton import spaces
from ops.triton.kernels import grouped_gemm as plain
from ops.triton.kernels.experts import load_sizes, route
from ops.triton.kernels.indexing import span, tile_offsets
from ops.triton.tuned.descriptors import describable
from ops.triton.tuned.experts import describe_rows, load_group, store_group
from ops.triton.tuned.persistent import describe, load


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
    input_tiles,
    weight_tiles,
    output_tiles,
    transposed: tl.constexpr,
    BLOCK_E: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    sizes = load_sizes(group_sizes, strides[2], experts, m, BLOCK_E)
    expert, top, end, block = plain.locate(sizes, m, n, BLOCK_M, BLOCK_N)
    if top < end and block * BLOCK_N < n:
        rows, slots = route(gather_indices, strides[3], top + tl.arange(0, BLOCK_M), end, m)
        sources, targets = slots // input_topk if permute_x else rows, slots if permute_y else rows
        col, tokens = block.to(tl.int32) * BLOCK_N, m // input_topk
        result = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for start in range(0, k, BLOCK_K):
            left = load_group(
                input, input_tiles, strides[0], sources, top, end, start, tokens, k, BLOCK_K
            )
            right = load(weight_tiles, expert.to(tl.int32), start, col, transposed)
            result = tl.dot(left, right, result)
        result = plain.weigh(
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
        ).to(output.dtype.element_ty)
        if output_tiles is None:
            cols = span(block, BLOCK_N)
            mask = (targets[:, None] < m) & (cols[None, :] < n)
            tl.store(output + tile_offsets(targets, cols, strides[5]), result, mask)
        else:
            store_group(output_tiles, top, end, col, result)


def accepts(input: Tensor, weight: Tensor, *rest) -> bool:
    output = rest[3]
    matrices = weight.mT if column_major(weight) else weight
    return describable(input, matrices, output) and max(len(input), len(output)) < 2**30


@autotune(spaces.EXPERTS)
def launch(
    *arguments, DESCRIBE_INPUT: int, DESCRIBE_WEIGHT: int, DESCRIBE_OUTPUT: int, **config
) -> None:
    if not DESCRIBE_WEIGHT:
        plain.launch(*arguments, **config)
        return
    input, weight, _, _, _, output, *_ = arguments
    rows, cols, inner = config["BLOCK_M"], config["BLOCK_N"], config["BLOCK_K"]
    descriptors = (
        describe_rows(input, DESCRIBE_INPUT, rows, inner),
        describe(weight, inner, cols),
        describe_rows(output, DESCRIBE_OUTPUT, rows, cols),
    )
    plain.multiply(
        grouped_gemm_kernel, *arguments[:-1], *descriptors, column_major(weight), **config
    )
