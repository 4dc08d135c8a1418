import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.operators.grouped_gemm import count_rows
from ops.shared.tuning import autotune
from ops.triton.kernels.experts import extent, load_rows, load_sizes, route
from ops.triton.kernels.indexing import span, tile_offsets
from ops.triton.runtime import strides_of


@triton.jit
def locate(sizes, experts, down, across):
    """The largest group goes first, or its programs would run on alone at the end."""
    tile = tl.program_id(0)
    expert = (tl.argmax(sizes, 0) + tile // (down * across)) % experts
    return expert, tile // across % down, tile % across


@triton.jit
def store(grad_weight, strides, expert, i, j, tile, n, k):
    outputs, inputs = span(i, tile.shape[0]), span(j, tile.shape[1])
    grad_weight += expert.to(tl.int64) * strides[0] + tile_offsets(outputs, inputs, strides)
    tl.store(grad_weight, tile, (outputs[:, None] < n) & (inputs[None, :] < k))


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
    precision: tl.constexpr,
    BLOCK_E: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    sizes = load_sizes(group_sizes, strides[2], experts, m, BLOCK_E)
    expert, i, j = locate(sizes, experts, tl.cdiv(n, BLOCK_N), tl.cdiv(k, BLOCK_K))
    first, end = extent(sizes, expert, m)
    outputs, inputs = span(i, BLOCK_N), span(j, BLOCK_K)
    result = tl.zeros((BLOCK_N, BLOCK_K), tl.float32)
    for top in range(first, end, BLOCK_M):
        rows, slots = route(gather_indices, strides[3], top + tl.arange(0, BLOCK_M), end, m)
        sources = slots // input_topk if permute_x else rows
        targets = slots // output_topk if permute_y else rows
        x = load_rows(input, strides[0], sources, inputs, m // input_topk, k)
        grad = load_rows(grad_output, strides[1], targets, outputs, m // output_topk, n)
        if topk_weights is not None:
            scale = tl.load(topk_weights + slots * strides[4][0], slots < m, other=0)
            grad = (grad * scale[:, None]).to(grad.dtype)
        result = tl.dot(grad.T, x, result, input_precision=precision)
    store(grad_weight, strides[5], expert, i, j, result, n, k)


def differentiate(
    kernel: triton.JITFunction,
    input: Tensor,
    grad_output: Tensor,
    group_sizes: Tensor,
    gather_indices: Tensor | None,
    topk_weights: Tensor | None,
    grad_weight: Tensor,
    *flags: object,
    **config: int,
) -> None:
    m, (experts, n, k) = count_rows(input, gather_indices), grad_weight.shape
    steps = config.get("STEPS", 1)
    bands = triton.cdiv(n, config["BLOCK_N"]) * triton.cdiv(k, config["BLOCK_K"] * steps)
    grid = ((experts + steps - 1) * bands,)
    sizes = experts, m, n, k, m // len(input), m // len(grad_output)
    tensors = input, grad_output, group_sizes, gather_indices, topk_weights, grad_weight
    kernel[grid](*tensors, strides_of(*tensors), *sizes, *flags, **config)


@autotune(spaces.GRAD_EXPERTS)
def launch(*arguments, **config) -> None:
    differentiate(grouped_gemm_backward_kernel, *arguments, **config)
