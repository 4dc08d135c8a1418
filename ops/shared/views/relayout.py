"""Views and buffers for the tuned paths. Where data must move, the DSL's own `copy` moves it."""

import math
from collections.abc import Callable

from torch import Tensor

from ops.shared import Launch
from ops.shared.views.layout import coalesce, fits_int32

_ALIGNMENT = 16


def column_major(matrix: Tensor) -> bool:
    return matrix.stride(-2) == 1 and matrix.stride(-1) != 1


def channels_last(tensor: Tensor, copy: Launch, padded: bool = False) -> Tensor:
    """If `padded`, zeros make up a count of channels that pipelined loads can take."""
    view = tensor.permute(0, 2, 3, 1)
    *leading, channels = view.shape
    wider = channels + padded * (-channels % (4 if channels <= 4 else 8))
    if view.is_contiguous() and wider == channels:
        return view
    buffer = view.new_empty(*leading, wider)
    rows = coalesce(view, buffer[..., :channels], keep=1)[0]
    copy(rows, buffer.view(*rows.shape[:-1], wider))
    return buffer


def as_product(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    output: Tensor,
    stride: tuple,
    padding: tuple,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None] | None:
    """A convolution's factors, result and addend, if it is a plain product of `channels_last`s."""
    results = output.permute(0, 2, 3, 1)
    pointwise = weight.shape[1:3] == stride == (1, 1) and padding == ((0, 0), (0, 0))
    if not (pointwise and results.is_contiguous()):
        return None
    rows = results.flatten(0, 2)
    addend = None if bias is None else bias.expand_as(rows)
    return input.flatten(0, 2), weight.flatten(1).T, rows, addend


def padded_pixels(output: Tensor) -> int:
    """An image's count. Where they are adjacent, Triton sees that only if the count is even."""
    pixels = output.shape[2:].numel()
    return pixels + pixels % 2 * output.is_contiguous()


def worth_channels_last(input: Tensor, weight: Tensor, output: Tensor) -> bool:
    """Padding makes an operand up to four times as large."""
    grown = (tensor.expand(4, *tensor.shape) for tensor in (input, weight))
    return input.itemsize == 2 and fits_int32(*grown, output)


def worth_aligning(input: Tensor, mat2: Tensor, output: Tensor) -> bool:
    """Whether a product reads each operand so often that a copy of it would pay."""
    return min(*output.shape[-2:], input.shape[-1]) >= 256 and fits_int32(input, mat2, output)


def worth_padding(input: Tensor) -> bool:
    """Whether a sum along its rows is so long that pipelined loads would pay for a copy."""
    length = input.shape[-1]
    return input.itemsize == 2 and length % _ALIGNMENT > 0 and length > 1024 and fits_int32(input)


def empty_aligned(tensor: Tensor) -> Tensor:
    """A buffer with longer rows, each of which starts where a wide load can."""
    *leading, width = tensor.shape
    return tensor.new_empty(*leading, math.ceil(width / _ALIGNMENT) * _ALIGNMENT)


def padded(tensor: Tensor, copy: Launch) -> Tensor:
    buffer = empty_aligned(tensor)
    copy(tensor, buffer)
    return buffer


def realigned(matrix: Tensor, aligned: Callable[[Tensor], bool], copy: Launch) -> Tensor:
    """`matrix` if it is `aligned` by rows or by columns, and otherwise a copy padded with zeros."""
    if column_major(matrix):
        return realigned(matrix.mT, aligned, copy).mT
    return matrix if aligned(matrix) else padded(matrix, copy)


def split_inner(input: Tensor, mat2: Tensor, most: int) -> tuple[Tensor, Tensor]:
    """The operands as a batch of up to `most` aligned pairs, whose products add up to theirs."""
    inner = len(mat2)
    parts = 1 if inner % _ALIGNMENT else math.gcd(most, inner // _ALIGNMENT)
    return input.unflatten(1, (parts, -1)).transpose(0, 1), mat2.unflatten(0, (parts, -1))
