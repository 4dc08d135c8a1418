"""A program takes a band of tiles, and loads for the next while it stores the last."""

import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels import grouped_gemm_backward as plain
from ops.ninetoothed.kernels.experts import bounded, extent, route
from ops.ninetoothed.kernels.gathering import arrange_source
from ops.shared import spaces
from ops.shared.tuning import autotune


def arrangement(grad_weight, group_sizes, *others, BLOCK_E, BLOCK_N, BLOCK_K, STEPS):
    bands = grad_weight.tile((1, BLOCK_N, BLOCK_K)).tile((-1, 1, STEPS))
    bands = bands.expand((grad_weight.shape[0], -1, -1))
    bands.dtype = bands.dtype.squeeze(1)
    bands.dtype.dtype = bands.dtype.dtype.squeeze(0)
    group_sizes = group_sizes.tile((BLOCK_E,))[:, None, None].expand(bands.shape)
    return bands, group_sizes, *map(arrange_source, others)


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
    expert = plain.locate(sizes, grad_weight.shape[0])
    first, end = extent(sizes, expert, m)
    for j in ntl.range(grad_weight.shape[1], flatten=grad_weight.shape[1] > 1):
        result = ntl.zeros(grad_weight.dtype.shape, ntl.float32)
        for top in range(first, end, height):
            # Carried through the flattened loop, these would lose their wide loads.
            outputs, inputs = grad_weight[expert, j].offsets(1), grad_weight[expert, j].offsets(2)
            rows, slots = route(gather_indices, top + ntl.arange(0, height), end, m, indexed)
            sources = slots // input_topk if permute_x else rows
            targets = slots // output_topk if permute_y else rows
            x = input.source[sources[:, None], inputs[None, :]]
            grad = grad_output.source[targets[:, None], outputs[None, :]]
            if weighted:
                grad = (grad * topk_weights.source[slots][:, None]).to(grad.dtype)
            result = ntl.dot(grad.T, x, result, input_precision=precision)
        grad_weight[expert, j] = result


def accepts(input: Tensor, *_: object) -> bool:
    return input.itemsize == 2


@autotune(spaces.GRAD_EXPERT_BANDS)
def launch(*arguments, **config) -> None:
    grad_weight = arguments[5]
    plain.differentiate(arrangement, application, *arguments, static=grad_weight.shape, **config)
