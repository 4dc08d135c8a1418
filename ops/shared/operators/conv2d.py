"""The cross-correlation of (N, C, H, W) or (C, H, W) images with (K, C, R, S) filters."""

from typing import NamedTuple

from torch import Tensor

from ops.shared import Launch
from ops.shared.contract import autocast
from ops.shared.contract.arguments import Pair, as_pair, check_flag, check_shape, check_tensor
from ops.shared.machine.precision import dot_precision
from ops.shared.views.layout import coalesce

AUTOCAST = autocast.lower
OPTIONS = ("channels_last",)


class Geometry(NamedTuple):
    """Each field holds the height's value, then the width's."""

    stride: tuple[int, ...]
    padding: tuple[tuple[int, int], ...]  # before and after
    dilation: tuple[int, ...]
    output_size: tuple[int, ...]


def check(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Pair = 1,
    padding: Pair | str = 0,
    dilation: Pair = 1,
    *,
    channels_last: bool = False,
) -> None:
    check_tensor("input", input, ndim=[3, 4])
    check_tensor("weight", weight, ndim=[4], like=input)
    check_shape("weight", weight, (weight.shape[0], input.shape[-3], *weight.shape[2:]))
    if 0 in weight.shape:
        raise ValueError(f"weight must not be empty, but has shape {tuple(weight.shape)}")
    if 0 in input.shape[-2:]:
        raise ValueError(f"input must hold pixels, but has shape {tuple(input.shape)}")
    if bias is not None:
        check_tensor("bias", bias, like=input)
        check_shape("bias", bias, weight.shape[:1])
    check_flag("channels_last", channels_last)
    if min(_geometry(input, weight, stride, padding, dilation).output_size) < 1:
        raise ValueError(
            f"weight of shape {tuple(weight.shape)}, once dilated, is larger than "
            f"input of shape {tuple(input.shape)}, once padded"
        )


def forward(
    launch: Launch,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Pair = 1,
    padding: Pair | str = 0,
    dilation: Pair = 1,
    *,
    channels_last: bool = False,
) -> Tensor:
    *steps, output_size = _geometry(input, weight, stride, padding, dilation)
    if channels_last:
        output = input.new_empty(*input.shape[:-3], *output_size, len(weight)).movedim(-1, -3)
    else:
        output = input.new_empty(*input.shape[:-3], len(weight), *output_size)
    images, results = (input, output) if input.ndim == 4 else (input[None], output[None])
    if output.numel():
        launch(images, weight, bias, results, *steps, dot_precision(input.dtype))
    return output


def by_filter(weight: Tensor) -> Tensor:
    """A view with the filters last, and the rest merged as far as the strides allow."""
    return coalesce(weight.movedim(0, -1), keep=1)[0]


def _geometry(
    input: Tensor, weight: Tensor, stride: Pair, padding: Pair | str, dilation: Pair
) -> Geometry:
    stride = as_pair("stride", stride, minimum=1)
    dilation = as_pair("dilation", dilation, minimum=1)
    reach = [dilation[axis] * (weight.shape[2 + axis] - 1) for axis in (0, 1)]
    if padding == "same":
        if stride != (1, 1):
            raise ValueError(f"padding 'same' needs stride 1, not {stride}")
        borders = tuple((total // 2, total - total // 2) for total in reach)
    else:
        sizes = as_pair("padding", 0 if padding == "valid" else padding, minimum=0)
        borders = tuple((size, size) for size in sizes)
    output_size = tuple(
        (input.shape[axis - 2] + sum(borders[axis]) - reach[axis] - 1) // stride[axis] + 1
        for axis in (0, 1)
    )
    return Geometry(stride, borders, dilation, output_size)
