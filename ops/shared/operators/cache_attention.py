"""Causal attention of a (B, H, S, D) query over a KV cache, whose extent is read on the device.

A row's S queries stand at the positions just below its entry in `ends`. Each sees the keys from
the row's entry in `starts` to its own, and at most the last `window` of them. A query that sees
no key gives zeros. `softcap` is as for `scaled_dot_product_attention`.
"""

import torch
from torch import Tensor

from ops.shared import Launch
from ops.shared.contract import autocast
from ops.shared.contract.arguments import check_cap, check_count, check_number, check_tensor
from ops.shared.contract.caches import check_caches, check_positions
from ops.shared.machine.precision import dot_precision
from ops.shared.operators.scaled_dot_product_attention import by_key_head, capping

AUTOCAST = autocast.like_cache
OPTIONS = ("softcap",)
_WIDEST_WINDOW = 2**30


def check(
    query: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    starts: Tensor,
    ends: Tensor,
    *,
    scale: float | None = None,
    window: int | None = None,
    softcap: float | None = None,
) -> None:
    check_tensor("query", query, ndim=[4])
    check_caches(key_cache, value_cache, query, heads=query.shape[1])
    check_positions("starts", starts, key_cache, least=0)
    check_positions("ends", ends, key_cache, least=0)
    if scale is not None:
        check_number("scale", scale)
    if window is not None:
        check_count("window", window)
    check_cap("softcap", softcap)


def forward(
    launch: Launch,
    query: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    starts: Tensor,
    ends: Tensor,
    *,
    scale: float | None = None,
    window: int | None = None,
    softcap: float | None = None,
) -> Tensor:
    output = torch.empty_like(query)
    if not (output.numel() and key_cache.numel()):
        return output.zero_()
    launch(
        by_key_head(query, key_cache),
        key_cache,
        value_cache,
        starts,
        ends,
        by_key_head(output, key_cache),
        query.shape[3] ** -0.5 if scale is None else float(scale),
        min(window or _WIDEST_WINDOW, _WIDEST_WINDOW),
        dot_precision(query.dtype),
        *capping(softcap),
    )
    return output
