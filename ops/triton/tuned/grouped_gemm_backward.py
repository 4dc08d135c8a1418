"""A program takes a band of tiles, and loads for the next while it stores the last."""

import triton
import triton.language as tl
from torch import Tensor

from ops.shared.operators.grouped_gemm import count_rows
from ops.shared.tuning import autotune
from ops.triton import spaces
from ops.triton.kernels import grouped_gemm_backward as plain
from ops.triton.kernels.experts import extent, load_sizes
from ops.triton.tuned.descriptors import describable
from ops.triton.tuned.experts import describe_rows, load_group
from ops.triton.tuned.persistent import describe


@triton.jit
def locate(sizes, experts, down, across, STEPS: tl.constexpr):
    """The largest group goes first, and takes a program for each tile of a band."""
    program, bands = tl.program_id(0), tl.cdiv(across, STEPS)
    turn, left = program // (down * bands), program % bands * STEPS
    expert = (tl.argmax(sizes, 0) + tl.maximum(turn + 1 - STEPS, 0)) % experts
    start, stop = left + tl.where(turn < STEPS, turn, 0), left + tl.minimum(turn + 1, STEPS)
    return expert, program // bands % down, start, tl.minimum(stop, across)


@triton.jit
def step_rows(top, end, m, SIZE: tl.constexpr):
    """`m` past the group's `end`. In 32 bits, since every step pays for them."""
    places = top + tl.arange(0, SIZE)
    return tl.where(places < end, places, m).to(tl.uint32)


@triton.jit
def look_up(gather_indices, topk_weights, strides, rows, m):
    """The rows' slots in token order, and their weights. Unsigned, -1 is past any end."""
    slots, scale = rows, 1
    if gather_indices is not None:
        slots = tl.load(gather_indices + rows.to(tl.int64) * strides[3][0], rows < m, other=m)
        slots = slots.to(tl.uint32)
    if topk_weights is not None:
        scale = tl.load(topk_weights + slots.to(tl.int64) * strides[4][0], slots < m, other=0)
    return slots, scale


@triton.jit
def grouped_gemm_backward_kernel(
    input,
    grad_output,
    group_sizes,
    gather_indices,
    topk_weights,
    grad_weight,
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
    BLOCK_E: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
    STEPS: tl.constexpr,
):
    sizes = load_sizes(group_sizes, strides[2], experts, m, BLOCK_E)
    expert, i, start, stop = locate(sizes, experts, tl.cdiv(n, BLOCK_N), tl.cdiv(k, BLOCK_K), STEPS)
    first, end = extent(sizes, expert, m)
    first, end = first.to(tl.int32), end.to(tl.int32)
    row, tokens, grads = i * BLOCK_N, m // input_topk, m // output_topk
    rows = step_rows(first, end, m, BLOCK_M)
    slots, scale = look_up(gather_indices, topk_weights, strides, rows, m)
    for j in tl.range(start, stop, flatten=STEPS > 1):
        col = j * BLOCK_K
        result = tl.zeros((BLOCK_N, BLOCK_K), tl.float32)
        for top in range(first, end, BLOCK_M):
            rows = step_rows(top, end, m, BLOCK_M)
            sources = slots // input_topk if permute_x else rows
            targets = slots // output_topk if permute_y else rows
            x = load_group(
                input, input_tiles, strides[0], sources, top, end, col, tokens, k, BLOCK_K
            )
            grad = load_group(
                grad_output, output_tiles, strides[1], targets, top, end, row, grads, n, BLOCK_N
            )
            if topk_weights is not None:
                grad = (grad * scale[:, None]).to(grad.dtype)
            # A step ahead, so that no load waits for its index. The next tile starts over.
            coming = step_rows(tl.where(top + BLOCK_M < end, top + BLOCK_M, first), end, m, BLOCK_M)
            slots, scale = look_up(gather_indices, topk_weights, strides, coming, m)
            result = tl.dot(grad.T, x, result)
        if weight_tiles is None:
            plain.store(grad_weight, strides[5], expert, i, j, result, n, k)
        else:
            weight_tiles.store([expert, row, col], result.to(weight_tiles.dtype)[None])


def accepts(input: Tensor, grad_output: Tensor, *rest) -> bool:
    rows, grad_weight = count_rows(input, rest[1]), rest[3]
    return describable(input, grad_output, grad_weight) and rows < 2**30


@autotune(spaces.GRAD_EXPERT_BANDS)
def launch(
    *arguments, DESCRIBE_INPUT: int, DESCRIBE_WEIGHT: int, DESCRIBE_OUTPUT: int, **config
) -> None:
    input, grad_output, _, _, _, grad_weight, *_ = arguments
    rows, outputs, inputs = config["BLOCK_M"], config["BLOCK_N"], config["BLOCK_K"]
    descriptors = (
        describe_rows(input, DESCRIBE_INPUT, rows, inputs),
        describe(grad_weight, outputs, inputs) if DESCRIBE_WEIGHT else None,
        describe_rows(grad_output, DESCRIBE_OUTPUT, rows, outputs),
    )
    plain.differentiate(grouped_gemm_backward_kernel, *arguments[:-1], *descriptors, **config)
