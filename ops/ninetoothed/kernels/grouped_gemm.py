from typing import Any

import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels import sum_to
from ops.ninetoothed.kernels.experts import bounded, extent, route, sum_before
from ops.ninetoothed.kernels.gathering import arrange_source
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.operators.grouped_gemm import count_rows, summing
from ops.shared.tuning import autotune


def arrangement(output, weight, group_sizes, *others, BLOCK_E, BLOCK_M, BLOCK_N, BLOCK_K):
    # Every group may end in a short tile.
    output = output.tile((BLOCK_M, BLOCK_N)).pad(((0, weight.shape[0]), (0, 0)))
    weight = weight.tile((1, BLOCK_K, BLOCK_N)).tile((-1, -1, -1)).squeeze(0).expand(output.shape)
    weight.dtype.dtype = weight.dtype.dtype.squeeze(0)
    group_sizes = group_sizes.tile((BLOCK_E,)).unsqueeze(1).expand(output.shape)
    return output, weight, group_sizes, *map(arrange_source, others)


def locate(sizes, m, across, height):
    """Programs go down an expert's rows first, so that they share its weights."""
    tiles = ntl.cdiv(sizes, height) * across
    expert = ntl.sum(ntl.cumsum(tiles) <= ntl.program_id(0)).to(ntl.int64)
    first, end = extent(sizes, expert, m)
    earlier = sum_before(tiles, expert)
    tile, down = ntl.program_id(0) - earlier, ntl.maximum(ntl.cdiv(end - first, height), 1)
    return expert, first + tile % down * height, end, tile // down


def application(
    output,
    weight,
    group_sizes,
    input,
    gather_indices,
    topk_weights,
    partner,
    partials,
    input_topk,
    output_topk,
    indexed,
    weighted,
    paired,
    permute_x,
    permute_y,
    precision,
):
    m = output.source.shape[0]
    sizes = bounded(group_sizes, m)
    expert, top, end, block = locate(sizes, m, weight.shape[2], output.shape[0])
    if top < end:
        rows, slots = route(gather_indices, top + ntl.arange(0, output.shape[0]), end, m, indexed)
        sources, targets = slots // input_topk if permute_x else rows, slots if permute_y else rows
        result = ntl.zeros(output.shape, ntl.float32)
        for k in range(weight.shape[1]):
            left = input.source[sources[:, None], weight[expert, k, block].offsets(1)[None, :]]
            result = ntl.dot(left, weight[expert, k, block], result, input_precision=precision)
        cols = block * output.shape[1] + ntl.arange(0, output.shape[1])[None, :]
        if paired:
            other = partner.source[targets[:, None] // output_topk, cols]
            partials.source[slots, block] = ntl.sum(result * other, 1)
        if weighted:
            result *= topk_weights.source[slots][:, None]
        output.source[targets[:, None], cols] = result


def multiply(
    input: Tensor,
    weight: Tensor,
    group_sizes: Tensor,
    gather_indices: Tensor | None,
    topk_weights: Tensor | None,
    output: Tensor,
    partner: Tensor | None,
    dots: Tensor | None,
    *flags: object,
    **config: Any,
) -> None:
    m, optional = count_rows(input, gather_indices), (gather_indices, topk_weights, partner)
    constants = m // len(input), m // len(output), *(x is not None for x in optional), *flags
    with summing(sum_to.launch, m, output, dots, config) as (rows, partials):
        tensors = rows, weight, group_sizes, input, *optional, rows if dots is None else partials
        run(arrangement, application, *tensors, *constants, **config)


@autotune(spaces.EXPERTS)
def launch(*arguments, **config) -> None:
    multiply(*arguments, **config)
