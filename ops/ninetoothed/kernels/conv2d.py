from torch import Tensor

from ops.ninetoothed.kernels import mm
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.operators.conv2d import by_filter
from ops.shared.tuning import autotune

TAKES = ("channels_last",)


def arrangement(input, *rest, geometry, **blocks):
    window, stride, padding, dilation = geometry
    padded = input.pad(((0, 0), (0, 0), *padding))
    patches = padded.tile((1, -1, *window), (-1, -1, *stride), (1, 1, *dilation), floor_mode=True)
    return arrange_product(patches, *rest, **blocks)


def arrange_product(patches, weight, bias, output, has_bias, precision, **blocks):
    # An implicit product: (output pixels, channels * window) by (channels * window, filters).
    patches = patches.ravel().flatten(end_dim=4).flatten(start_dim=1)
    weight = weight.flatten(end_dim=-1)
    output = output.permute((0, 2, 3, 1)).flatten(end_dim=3)
    patches, weight, output, _ = mm.arrangement(patches, weight, output, precision, **blocks)
    if bias.ndim:
        bias = bias.unsqueeze(0).tile((1, blocks["BLOCK_N"])).expand((output.shape[0], -1))
    return patches, weight, bias, output, has_bias, precision


def application(input, weight, bias, output, has_bias, precision):
    result = mm.product(input, weight, output, precision)
    if has_bias:
        result += bias
    output = result


@autotune(spaces.CONV2D)
def launch(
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
    geometry = weight.shape[2:], stride, padding, dilation
    run(arrangement, application, *arguments, geometry=geometry, **config)
