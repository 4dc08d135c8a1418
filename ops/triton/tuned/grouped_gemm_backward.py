"""A program takes a band of tiles, and loads for the next while it stores the last."""

import triton
import triton.language as tl
from torch import Tensor

from ops.shared.tuning import autotune
from ops.triton import spaces
from ops.triton.kernels import grouped_gemm_backward as plain
from ops.triton.kernels.experts import extent, load_sizes, route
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
    row, tokens, grads = i * BLOCK_N, m // input_topk, m // output_topk
    for j in tl.range(start, stop, flatten=STEPS > 1):
        col = j * BLOCK_K
        result = tl.zeros((BLOCK_N, BLOCK_K), tl.float32)
        for top in range(first.to(tl.int32), end.to(tl.int32), BLOCK_M):
            rows, slots = route(gather_indices, strides[3], top + tl.arange(0, BLOCK_M), end, m)
            sources = slots // input_topk if permute_x else rows
            targets = slots // output_topk if permute_y else rows
            x = load_group(
                input, input_tiles, strides[0], sources, top, end, col, tokens, k, BLOCK_K
            )
            grad = load_group(
                grad_output, output_tiles, strides[1], targets, top, end, row, grads, n, BLOCK_N
            )
            result = tl.dot(plain.weigh(grad, topk_weights, strides[4], slots, m).T, x, result)
        if weight_tiles is None:
            plain.store(grad_weight, strides[5], expert, i, j, result, n, k)
        else:
            weight_tiles.store([expert, row, col], result.to(weight_tiles.dtype)[None])


def accepts(input: Tensor, grad_output: Tensor, *rest) -> bool:
    grad_weight = rest[3]
    return (
        describable(input, grad_output, grad_weight) and max(len(input), len(grad_output)) < 2**30
    )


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
