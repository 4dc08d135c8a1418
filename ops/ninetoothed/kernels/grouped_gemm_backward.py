from collections.abc import Callable

import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels.experts import bounded, extent, route
from ops.ninetoothed.kernels.gathering import arrange_source
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.operators.grouped_gemm import count_rows
from ops.shared.tuning import autotune


def arrangement(grad_weight, group_sizes, *others, BLOCK_E, BLOCK_N, BLOCK_K):
    # A program sees its tile of every expert, and picks one.
    tiles = grad_weight.tile((1, BLOCK_N, BLOCK_K)).tile((-1, 1, 1))
    tiles = tiles.expand((grad_weight.shape[0], -1, -1))
    tiles.dtype = tiles.dtype.squeeze((1, 2))
    tiles.dtype.dtype = tiles.dtype.dtype.squeeze(0)
    group_sizes = group_sizes.tile((BLOCK_E,))[:, None, None].expand(tiles.shape)
    return tiles, group_sizes, *map(arrange_source, others)


def locate(sizes, experts):
    """The largest group goes first, or its programs would run on alone at the end."""
    turn = ntl.program_id(0) // (ntl.num_programs(0) // experts)
    return (ntl.argmax(sizes, 0) + turn) % experts


def application(
    grad_weight,
    group_sizes,
    input,
    grad_output,
    gather_indices,
    topk_weights,
    input_topk,
    output_topk,
    height,
    indexed,
    weighted,
    permute_x,
    permute_y,
    precision,
):
    m = input.source.shape[0] * input_topk
    sizes = bounded(group_sizes, m)
    expert = locate(sizes, grad_weight.shape[0])
    first, end = extent(sizes, expert, m)
    outputs, inputs = grad_weight[expert].offsets(1), grad_weight[expert].offsets(2)
    result = ntl.zeros(grad_weight.dtype.shape, ntl.float32)
    for top in range(first, end, height):
        rows, slots = route(gather_indices, top + ntl.arange(0, height), end, m, indexed)
        sources = slots // input_topk if permute_x else rows
        targets = slots // output_topk if permute_y else rows
        x = input.source[sources[:, None], inputs[None, :]]
        grad = grad_output.source[targets[:, None], outputs[None, :]]
        if weighted:
            grad = (grad * topk_weights.source[slots][:, None]).to(grad.dtype)
        result = ntl.dot(grad.T, x, result, input_precision=precision)
    grad_weight[expert] = result


def differentiate(
    arrangement: Callable,
    application: Callable,
    input: Tensor,
    grad_output: Tensor,
    group_sizes: Tensor,
    gather_indices: Tensor | None,
    topk_weights: Tensor | None,
    grad_weight: Tensor,
    *flags: object,
    BLOCK_M: int,
    **config: object,
) -> None:
    m, optional = count_rows(input, gather_indices), (gather_indices, topk_weights)
    tensors = grad_weight, group_sizes, input, grad_output, *optional
    sizes = m // len(input), m // len(grad_output), BLOCK_M
    given = (tensor is not None for tensor in optional)
    run(arrangement, application, *tensors, *sizes, *given, *flags, **config)


@autotune(spaces.GRAD_EXPERTS)
def launch(*arguments, **config) -> None:
    differentiate(arrangement, application, *arguments, **config)
