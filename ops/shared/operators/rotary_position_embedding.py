"""Rotate pairs of features of a (B, S, H, D) input, by tables of (S, D/2) or (B, S, D/2).

The pairs are (2i, 2i + 1) if `interleaved`, and otherwise (i, i + D/2).
"""

import torch
from torch import Tensor

from ops.shared import Launch
from ops.shared.contract import autocast
from ops.shared.contract.arguments import check_flag, check_shape, check_tensor

AUTOCAST = autocast.unchanged


def check(input: Tensor, sin_table: Tensor, cos_table: Tensor, interleaved: bool = True) -> None:
    check_rotation("input", input, sin_table, cos_table, interleaved)


def check_rotation(
    name: str,
    input: Tensor,
    sin_table: Tensor,
    cos_table: Tensor,
    interleaved: bool,
    rotary_dim: int | None = None,
) -> None:
    check_tensor(name, input, ndim=[4])
    batch, length, _, features = input.shape
    if features % 2:
        raise ValueError(f"{name} must have an even last dimension, not {features}")
    if rotary_dim is not None:
        if type(rotary_dim) is not int:
            raise TypeError(f"rotary_dim must be an int, not {type(rotary_dim).__name__}")
        if rotary_dim % 2 or not 0 <= rotary_dim <= features:
            raise ValueError(f"rotary_dim must be even and from 0 to {features}, not {rotary_dim}")
        features = rotary_dim
    for table_name, table in (("sin_table", sin_table), ("cos_table", cos_table)):
        check_tensor(table_name, table, ndim=[2, 3], like=input, also=[torch.float32])
        leading = () if table.ndim == 2 else (1 if table.shape[0] == 1 else batch,)
        check_shape(table_name, table, (*leading, length, features // 2))
    check_flag("interleaved", interleaved)


def forward(
    launch: Launch, input: Tensor, sin_table: Tensor, cos_table: Tensor, interleaved: bool = True
) -> Tensor:
    output = input.new_empty(input.shape)
    if output.numel():
        sin, cos = (
            table.unsqueeze(-2).expand(*input.shape[:-1], -1) for table in (sin_table, cos_table)
        )
        launch(input, sin, cos, output, interleaved)
    return output


def pairs(tensor: Tensor, interleaved: bool) -> tuple[Tensor, ...]:
    """Views of the first and of the second feature of every pair."""
    return (tensor[..., 0::2], tensor[..., 1::2]) if interleaved else tensor.chunk(2, dim=-1)
