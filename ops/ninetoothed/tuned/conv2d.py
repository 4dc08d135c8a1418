"""With the channels last, each step of the implicit product reads contiguous memory."""

from torch import Tensor

from ops.ninetoothed.kernels import conv2d
from ops.ninetoothed.runtime import EVERY_SIZE, run
from ops.ninetoothed.tuned.copying import copy
from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.shared.views.relayout import channels_last


def arrangement(input, weight, *rest, geometry, **blocks):
    window, stride, padding, dilation = geometry
    # A block that straddled two taps of the window would lose its wide loads.
    channels = 0, -input.shape[3] % blocks["BLOCK_K"]
    padded = input.pad(((0, 0), *padding, channels))
    weight = weight.pad(((0, 0), channels, (0, 0)))
    patches = padded.tile((1, *window, -1), (-1, *stride, -1), (1, *dilation, 1), floor_mode=True)
    return conv2d.arrange_product(patches, weight, *rest, **blocks)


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
    by_tap = weight.flatten(1, 2).movedim(0, -1)
    arguments = input, by_tap, bias, output, bias is not None, precision
    geometry = weight.shape[1:3], stride, padding, dilation
    run(arrangement, conv2d.application, *arguments, static=EVERY_SIZE, geometry=geometry, **config)


def accepts(input: Tensor, *_: object) -> bool:
    return input.itemsize == 2 and input.shape[1] % 16 == 0


def launch(input: Tensor, weight: Tensor, *rest: object) -> None:
    convolve(channels_last(input, copy), channels_last(weight, copy), *rest)
