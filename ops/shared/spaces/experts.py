"""Tables for the grouped product and its gradients."""

import torch
from torch import Tensor

from ops.shared.operators.grouped_gemm import count_rows
from ops.shared.spaces.notation import MNK, table
from ops.shared.spaces.products import FLOAT32_PRODUCTS, INTERPRETED_PRODUCT
from ops.shared.tuning import Sizes, Space
from ops.shared.tuning.cache import Config

_ALL_EXPERTS = {"BLOCK_E": 2**20}


def _expert_sizes(
    input: Tensor, weight: Tensor, group_sizes: Tensor, gather_indices: Tensor | None, *_: object
) -> Sizes:
    # The groups' sizes are on the device. Twice their mean holds most of them in one tile.
    rows, (experts, k, n) = count_rows(input, gather_indices), weight.shape
    return {"E": experts, "M": max(min(2 * rows // experts, rows), 32), "N": n, "K": k}


_SMALL_GROUPS = table(
    MNK,
    (64, 128, 128, 4, 3),
    (64, 64, 128, 4, 4),
    (64, 128, 64, 4, 3),
    (64, 64, 256, 4, 3),
    (64, 128, 128, 4, 2),
    (64, 128, 128, 8, 4),
)
_LARGE_GROUPS = table(
    MNK,
    (128, 128, 64, 4, 3),
    (64, 128, 128, 4, 2),
    (64, 128, 64, 4, 3),
    (128, 256, 64, 8, 4),
    (128, 128, 128, 8, 3),
    (64, 256, 64, 8, 5),
)


def _experts(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    configs = _SMALL_GROUPS if sizes["M"] <= 64 else _LARGE_GROUPS
    return [c | _ALL_EXPERTS for c in (FLOAT32_PRODUCTS if dtype == torch.float32 else configs)]


EXPERTS = Space(_expert_sizes, _experts, INTERPRETED_PRODUCT | _ALL_EXPERTS)


def _grad_expert_sizes(
    input: Tensor,
    grad_output: Tensor,
    group_sizes: Tensor,
    gather_indices: Tensor | None,
    *_: object,
) -> Sizes:
    rows, experts = count_rows(input, gather_indices), len(group_sizes)
    mean = max(rows // experts, 16)
    return {"E": experts, "M": mean, "N": grad_output.shape[1], "K": input.shape[1]}


# The sum runs over M, a group's rows. A short one needs several programs on each multiprocessor.
_FLOAT32_GRAD_EXPERTS = table(MNK, (32, 64, 64, 4, 3), (32, 32, 32, 4, 3))
_GRAD_EXPERTS = table(
    MNK,
    (32, 128, 128, 4, 3),
    (64, 128, 256, 8, 3),
    (32, 64, 128, 4, 3),
    (32, 128, 128, 8, 4),
    (64, 128, 128, 4, 2),
    (64, 64, 128, 4, 2),
)


def _grad_experts(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    configs = _FLOAT32_GRAD_EXPERTS if dtype == torch.float32 else _GRAD_EXPERTS
    return [config | _ALL_EXPERTS for config in configs]


GRAD_EXPERTS = Space(
    _grad_expert_sizes, _grad_experts, table(MNK, (128, 512, 512, 4, 1))[0] | _ALL_EXPERTS
)

_GRAD_EXPERT_BANDS = table(
    f"{MNK} STEPS",
    (32, 128, 128, 4, 4, 3),
    (64, 128, 128, 8, 4, 3),
    (32, 128, 128, 8, 4, 5),
    (64, 128, 128, 4, 4, 3),
    (64, 128, 256, 1, 8, 3),
)
# Weighted rows pass through registers, where a third stage of 64 spills. The table above has no
# rows of two stages: they tie on even groups, and so might win, but lose on a large one.
_WEIGHTED_BANDS = table(
    f"{MNK} STEPS",
    (32, 128, 128, 4, 4, 3),
    (64, 128, 128, 8, 4, 2),
    (32, 128, 128, 8, 4, 3),
    (64, 128, 128, 4, 4, 2),
    (64, 128, 256, 1, 8, 3),
)


def _expert_band_sizes(*arguments: Tensor) -> Sizes:
    topk_weights = arguments[4]
    return _grad_expert_sizes(*arguments) | {"WEIGHTED": 1 + (topk_weights is not None)}


def _expert_bands(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    configs = _WEIGHTED_BANDS if sizes["WEIGHTED"] > 1 else _GRAD_EXPERT_BANDS
    return [config | _ALL_EXPERTS for config in configs]


GRAD_EXPERT_BANDS = Space(
    _expert_band_sizes, _expert_bands, GRAD_EXPERTS.interpreted | {"STEPS": 1}
)
