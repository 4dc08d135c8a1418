"""Each row times its expert's `weight[e].T`, with the permutations and router weights fused in."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor

from ops.shared import Launch
from ops.shared.contract import autocast, indices
from ops.shared.contract.arguments import check_count, check_flag, check_shape, check_tensor
from ops.shared.machine.precision import dot_precision
from ops.shared.views.layout import nonempty

AUTOCAST = autocast.lower


def check(
    input: Tensor,
    weight: Tensor,
    group_sizes: Tensor,
    gather_indices: Tensor | None = None,
    *,
    topk: int = 1,
    permute_x: bool = False,
    permute_y: bool = False,
    topk_weights: Tensor | None = None,
    sum_topk: bool = False,
) -> None:
    check_tensor("input", input, ndim=[2])
    check_tensor("weight", weight, ndim=[3], like=input)
    check_shape("weight", weight, (*weight.shape[:2], input.shape[1]))
    if input.shape[0] and not weight.shape[0]:
        raise ValueError("weight must hold at least one expert")
    indices.check_index("group_sizes", group_sizes, like=input)
    check_shape("group_sizes", group_sizes, weight.shape[:1])
    check_count("topk", topk)
    for name, flag in ("permute_x", permute_x), ("permute_y", permute_y), ("sum_topk", sum_topk):
        check_flag(name, flag)
    if sum_topk and not permute_y:
        raise ValueError("sum_topk needs permute_y, which brings each token's rows together")

    rows = input.shape[0] * topk if permute_x else input.shape[0]
    if rows % topk:
        raise ValueError(f"input must have topk={topk} rows for each token, but has {rows} in all")
    if gather_indices is not None:
        indices.check_index("gather_indices", gather_indices, like=input)
        check_shape("gather_indices", gather_indices, (rows,))
    elif permute_x or permute_y or topk_weights is not None:
        raise ValueError("gather_indices must be given with permute_x, permute_y or topk_weights")
    if topk_weights is not None:
        check_tensor("topk_weights", topk_weights, like=input, also=[torch.float32])
        check_shape("topk_weights", topk_weights, (rows // topk, topk))

    indices.require_partition("group_sizes", group_sizes, rows)
    if gather_indices is not None:
        indices.require_permutation("gather_indices", gather_indices)


def forward(
    launch: Launch,
    input: Tensor,
    weight: Tensor,
    group_sizes: Tensor,
    gather_indices: Tensor | None = None,
    *,
    topk: int = 1,
    permute_x: bool = False,
    permute_y: bool = False,
    topk_weights: Tensor | None = None,
    sum_topk: bool = False,
    partner: Tensor | None = None,
) -> Any:
    """Only the backward gives a `partner`, which is laid out like the output.

    The result is then a pair. Its second holds the dot product of each unweighted row with the
    partner's, and is laid out like `topk_weights`.
    """
    rows = count_rows(input, gather_indices)
    output = input.new_empty(rows // topk if sum_topk else rows, weight.shape[1])
    dots = None
    if topk_weights is not None:
        dots = None if partner is None else topk_weights.new_empty(topk_weights.shape)
        topk_weights = topk_weights.reshape(rows)
    if output.numel():
        operands = nonempty(input, 1), nonempty(weight, 2).mT
        routing = group_sizes, gather_indices, topk_weights
        flags = permute_x, permute_y, dot_precision(input.dtype)
        launch(*operands, *routing, output, partner, dots, *flags)
    elif dots is not None:
        dots.zero_()
    return output if dots is None else (output, dots)


def count_rows(input: Tensor, gather_indices: Tensor | None) -> int:
    return (input if gather_indices is None else gather_indices).shape[0]


@contextlib.contextmanager
def summing(
    add_up: Launch, rows: int, output: Tensor, dots: Tensor | None, config: Mapping[str, int]
) -> Iterator[tuple[Tensor, Tensor | None]]:
    """Buffers for a kernel's rows and for each tile's share of `dots`. A DSL's sum ends both."""
    tokens, width = output.shape
    results = output if tokens == rows else output.new_empty(rows, width)
    across = -(-width // config["BLOCK_N"])
    partials = None if dots is None else dots.new_empty(rows, across, dtype=torch.float32)
    yield results, partials
    if results is not output:
        add_up(results.view(tokens, -1, width).mT, output.view(-1), 1.0)
    if dots is not None:
        add_up(partials, dots.view(-1), 1.0)
