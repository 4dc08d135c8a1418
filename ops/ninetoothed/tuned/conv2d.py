"""With the channels last, each step of the implicit product reads contiguous memory."""

from torch import Tensor

from ops.ninetoothed.kernels import conv2d
from ops.ninetoothed.kernels.making import run
from ops.ninetoothed.kernels.tiling import arrange_tiles
from ops.shared import spaces
from ops.shared.layout import coalesce
from ops.shared.operators.conv2d import by_filter
from ops.shared.tuning import autotune


def transpose_application(input, output):
    output = input


@autotune(spaces.TRANSPOSE)
def transpose(input: Tensor, output: Tensor, **config: int) -> None:
    run(arrange_tiles, transpose_application, input, output, static=True, **config)


def channels_last(tensor: Tensor) -> Tensor:
    view = tensor.permute(0, 2, 3, 1)
    if view.is_contiguous():
        return view
    copy = view.new_empty(view.shape)
    transpose(*coalesce(view, copy, keep=1))
    return copy


def arrangement(input, *rest, geometry, **blocks):
    window, stride, padding, dilation = geometry
    padded = input.pad(((0, 0), *padding, (0, 0)))
    patches = padded.tile((1, *window, -1), (-1, *stride, -1), (1, *dilation, 1), floor_mode=True)
    return conv2d.arrange_product(patches, *rest, **blocks)


@autotune(spaces.CHANNELS_LAST_CONV2D)
def convolve(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    output: Tensor,
    stride: tuple,
    padding: tuple,
    dilation: tuple,
    precision: str,
    **config: int,
) -> None:
    arguments = input, by_filter(weight), bias, output, bias is not None, precision
    geometry = weight.shape[1:3], stride, padding, dilation
    run(arrangement, conv2d.application, *arguments, static=True, geometry=geometry, **config)


def accepts(input: Tensor, *_: object) -> bool:
    return input.itemsize == 2 and input.shape[1] % 16 == 0


def launch(input: Tensor, weight: Tensor, *rest: object) -> None:
    convolve(channels_last(input), channels_last(weight), *rest)
