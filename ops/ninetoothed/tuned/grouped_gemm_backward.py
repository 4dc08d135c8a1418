"""A program takes a band of tiles, and loads for the next while it stores the last."""

import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels import grouped_gemm_backward as plain
from ops.ninetoothed.kernels.experts import bounded, extent
from ops.ninetoothed.kernels.gathering import arrange_source
from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.shared.views.layout import fits_int32


def arrangement(grad_weight, group_sizes, *others, BLOCK_E, BLOCK_N, BLOCK_K, STEPS):
    # A program sees its row of tiles in every expert, and picks a band of one.
    tiles = grad_weight.tile((1, BLOCK_N, BLOCK_K))
    experts, _, across = tiles.shape
    bands = tiles.tile((-1, 1, -1)).expand((experts + STEPS - 1, -1, (across + STEPS - 1) // STEPS))
    bands.dtype = bands.dtype.squeeze(1)
    bands.dtype.dtype = bands.dtype.dtype.squeeze(0)
    group_sizes = group_sizes.tile((BLOCK_E,))[:, None, None].expand(bands.shape)
    return bands, group_sizes, *map(arrange_source, others)


def locate(sizes, experts, across, steps):
    """The largest group goes first, and takes a program for each tile of a band."""
    turn = ntl.program_id(0) // (ntl.num_programs(0) // (experts + steps - 1))
    left = ntl.program_id(0) % ntl.cdiv(across, steps) * steps
    expert = (ntl.argmax(sizes, 0) + ntl.maximum(turn + 1 - steps, 0)) % experts
    start, stop = left + ntl.where(turn < steps, turn, 0), left + ntl.minimum(turn + 1, steps)
    return expert, start, ntl.minimum(stop, across)


def step_rows(top, end, m, height):
    """`m` past the group's `end`. In 32 bits, since every step pays for them."""
    places = top + ntl.arange(0, height)
    return ntl.cast(ntl.where(places < end, places, m), ntl.uint32)


def look_up(gather_indices, topk_weights, rows, m, indexed, weighted):
    """The rows' slots in token order, and their weights. Unsigned, -1 is past any end."""
    slots, scale = rows, 1
    if indexed:
        slots = ntl.where(rows < m, ntl.cast(gather_indices.source[rows], ntl.uint32), rows)
    if weighted:
        scale = topk_weights.source[slots]
    return slots, scale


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
    steps,
):
    m = input.source.shape[0] * input_topk
    sizes = bounded(group_sizes, m)
    expert, start, stop = locate(sizes, grad_weight.shape[0], grad_weight.shape[1], steps)
    first, end = extent(sizes, expert, m)
    first, end = ntl.cast(first, ntl.int32), ntl.cast(end, ntl.int32)
    rows = step_rows(first, end, m, height)
    slots, scale = look_up(gather_indices, topk_weights, rows, m, indexed, weighted)
    for j in ntl.range(start, stop, flatten=steps > 1):
        result = ntl.zeros(grad_weight.dtype.shape, ntl.float32)
        for top in range(first, end, height):
            # Carried through the flattened loop, these would lose their wide loads.
            outputs, inputs = grad_weight[expert, j].offsets(1), grad_weight[expert, j].offsets(2)
            rows = step_rows(top, end, m, height)
            sources = slots // input_topk if permute_x else rows
            targets = slots // output_topk if permute_y else rows
            x = input.source[sources[:, None], inputs[None, :]]
            grad = grad_output.source[targets[:, None], outputs[None, :]]
            if weighted:
                grad = (grad * scale[:, None]).to(grad.dtype)
            # A step ahead, so that no load waits for its index. The next tile starts over.
            coming = step_rows(ntl.where(top + height < end, top + height, first), end, m, height)
            slots, scale = look_up(gather_indices, topk_weights, coming, m, indexed, weighted)
            result = ntl.dot(grad.T, x, result, input_precision=precision)
        grad_weight[expert, j] = result


def accepts(input: Tensor, *rest: object) -> bool:
    return input.itemsize == 2 and fits_int32(input, *rest[:4])


@autotune(spaces.GRAD_EXPERT_BANDS)
def launch(*arguments, **config) -> None:
    grad_weight, steps = arguments[5], config["STEPS"]
    plain.differentiate(
        arrangement, application, *arguments, steps, static=grad_weight.shape, **config
    )
