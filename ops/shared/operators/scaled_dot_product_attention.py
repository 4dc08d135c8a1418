"""`softmax(scale * query @ key.mT + mask) @ value` on (B, H, S, D) tensors.

A boolean mask keeps the keys where it is true. `is_causal` aligns top-left. A query that sees no
key gives zeros. `softcap` turns a scaled score `s` into `softcap * tanh(s / softcap)`, before the
mask.
"""

import torch
from torch import Tensor

from ops.shared import Launch
from ops.shared.contract import autocast
from ops.shared.contract.arguments import (
    check_cap,
    check_expands,
    check_flag,
    check_head_size,
    check_number,
    check_shape,
    check_tensor,
)
from ops.shared.machine.precision import dot_precision
from ops.shared.views.layout import nonempty

AUTOCAST = autocast.lower
OPTIONS = ("softcap",)
GROWING = {"key": 2, "value": 2, "attn_mask": -1}


def check(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    *,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
    softcap: float | None = None,
) -> None:
    check_tensor("query", query, ndim=[4])
    check_tensor("key", key, ndim=[4], like=query)
    check_tensor("value", value, ndim=[4], like=query)
    check_flag("is_causal", is_causal)
    check_flag("enable_gqa", enable_gqa)
    batch, heads, queries, head_size = query.shape
    key_batch, key_heads, keys, _ = key.shape
    check_shape("key", key, (1 if key_batch == 1 else batch, key_heads, keys, head_size))
    check_shape("value", value, (*key.shape[:3], value.shape[3]))
    grouped = enable_gqa and key_heads > 0 and heads % key_heads == 0
    if key_heads not in (1, heads) and not grouped:
        raise ValueError(
            f"key must have the query's {heads} heads, or with enable_gqa a divisor of that, "
            f"not {key_heads}"
        )
    check_head_size("query", query)
    check_head_size("value", value)
    if attn_mask is not None:
        check_tensor("attn_mask", attn_mask, like=query, also=[torch.bool, torch.float32])
        check_expands("attn_mask", attn_mask, (batch, heads, queries, keys))
        if is_causal:
            raise ValueError("attn_mask cannot be combined with is_causal")
    if scale is not None:
        check_number("scale", scale)
    check_cap("softcap", softcap)


def forward(
    launch: Launch,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    *,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
    softcap: float | None = None,
) -> Tensor:
    shape = (*query.shape[:3], value.shape[3])
    # In the query's layout, a model's transpose back to (B, S, H, D) costs nothing.
    output = torch.empty_like(query) if query.shape == shape else query.new_empty(shape)
    if not (output.numel() and key.shape[2]):
        return output.zero_()
    *tensors, scale = operands(query, key, value, attn_mask, scale)
    scalars = scale, is_causal, dot_precision(query.dtype), *capping(softcap)
    launch(*tensors, by_key_head(output, key), *scalars)
    return output


def operands(
    query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor | None, scale: float | None
) -> tuple[Tensor, Tensor, Tensor, Tensor | None, float]:
    """The arguments as the kernels take them."""
    query, key = nonempty(query, 3), nonempty(key, 3)
    scores = (*query.shape[:3], key.shape[2])
    return (
        by_key_head(query, key),
        key.expand(scores[0], -1, -1, -1),
        value.expand(scores[0], -1, -1, -1),
        None if attn_mask is None else by_key_head(attn_mask.expand(scores), key),
        query.shape[3] ** -0.5 if scale is None else float(scale),
    )


def capping(softcap: float | None) -> tuple[float, ...]:
    """The last arguments of a launch."""
    return () if softcap is None else (float(softcap),)


def by_key_head(tensor: Tensor, key: Tensor) -> Tensor:
    """(B, H, S, X) as (B, key heads, S, group, X), so that a group reads its keys once."""
    return tensor.unflatten(1, (key.shape[1], -1)).transpose(2, 3)
