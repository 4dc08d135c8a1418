"""dX is the forward kernel on the transposed weights, with the two permutations exchanged."""

from torch import Tensor

from ops.shared import Launch
from ops.shared.gradients import Gradients, Parts, Wanted
from ops.shared.machine.precision import dot_precision
from ops.shared.operators.grouped_gemm import count_rows

PARTS = ("grouped_gemm", "grouped_gemm_backward")


def backward(
    parts: Parts,
    wanted: Wanted,
    grad_output: Tensor,
    *,
    input: Tensor,
    weight: Tensor,
    group_sizes: Tensor,
    gather_indices: Tensor | None,
    topk: int,
    permute_x: bool,
    permute_y: bool,
    topk_weights: Tensor | None,
) -> Gradients:
    found: Gradients = {}
    if wanted.keys() & {"input", "topk_weights"}:
        router_learns = "topk_weights" in wanted
        results = parts.grouped_gemm(
            grad_output,
            weight.mT,
            group_sizes,
            gather_indices,
            topk=topk,
            permute_x=permute_y,
            permute_y=permute_x,
            topk_weights=topk_weights,
            sum_topk=permute_x,
            partner=input if router_learns else None,
        )
        found["input"], found["topk_weights"] = results if router_learns else (results, None)
    if "weight" in wanted:
        routing = group_sizes, gather_indices, topk_weights
        found["weight"] = parts.grouped_gemm_backward(
            input, grad_output, *routing, permute_x, permute_y
        )
    return found


def run(
    launch: Launch,
    input: Tensor,
    grad_output: Tensor,
    group_sizes: Tensor,
    gather_indices: Tensor | None,
    topk_weights: Tensor | None,
    permute_x: bool,
    permute_y: bool,
) -> Tensor:
    grad_weight = input.new_empty(group_sizes.shape[0], grad_output.shape[1], input.shape[1])
    if not grad_weight.numel() or not count_rows(input, gather_indices):
        return grad_weight.zero_()
    weights = None if topk_weights is None else topk_weights.reshape(-1)
    flags = permute_x, permute_y, dot_precision(input.dtype)
    launch(input, grad_output, group_sizes, gather_indices, weights, grad_weight, *flags)
    return grad_weight
