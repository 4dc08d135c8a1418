"""With the channels last, each step of the implicit product reads contiguous memory."""

from torch import Tensor

from ops.ninetoothed.kernels import mm
from ops.ninetoothed.runtime import EVERY_SIZE, run
from ops.ninetoothed.tuned import grouped
from ops.ninetoothed.tuned.copying import copy
from ops.shared import spaces
from ops.shared.machine.hardware import capability
from ops.shared.machine.internals import dependent_launches
from ops.shared.tuning import autotune
from ops.shared.views.relayout import as_product, channels_last, padded_pixels, worth_channels_last


def arrangement(weight, input, output, bias, has_bias, geometry, pixels, BLOCK_M, BLOCK_N, BLOCK_K):
    # The product is transposed, as the output is: (filters, window * channels) by (that, pixels).
    window, stride, padding, dilation = geometry
    padded = input.pad(((0, 0), *padding, (0, 0)))
    patches = padded.tile((1, *window, -1), (-1, *stride, -1), (1, *dilation, 1), floor_mode=True)
    odd = (0, pixels - output.shape[2])
    patches = patches.ravel().flatten(4, 7).flatten(1, 4).pad(((0, 0), odd, (0, 0), (0, 0)))
    # The taps are one dimension: Triton misjudges a remainder of a remainder of adjacent indices.
    patches = patches.flatten(end_dim=2).flatten(1).permute((1, 0))
    output = output.pad(((0, 0), (0, 0), odd)).permute((1, 0, 2)).flatten(1)
    *tiles, _ = mm.arrangement(weight, patches, output, None, BLOCK_N, BLOCK_M, BLOCK_K)
    if bias.ndim:
        bias = bias.unsqueeze(1).tile((BLOCK_N, 1)).expand((-1, tiles[2].shape[1]))
    # Programs that read the same pixels run together.
    return *(x.permute((1, 0)) if x.ndim else x for x in (*tiles, bias)), has_bias


def application(weight, input, output, bias, has_bias):
    result = mm.product(weight, input, output, "ieee")
    if has_bias:
        result += bias
    output = result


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
    arguments = weight.flatten(1), input, output.flatten(2), bias, bias is not None
    geometry = weight.shape[1:3], stride, padding, dilation
    options: dict = {"geometry": geometry, "pixels": padded_pixels(output)} | config
    run(arrangement, application, *arguments, static=EVERY_SIZE, hinted=True, **options)


def accepts(input: Tensor, weight: Tensor, bias: Tensor | None, output: Tensor, *_: object) -> bool:
    return worth_channels_last(input, weight, output)


def launch(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    output: Tensor,
    stride: tuple,
    padding: tuple,
    *rest: object,
) -> None:
    with dependent_launches(capability(input.device) >= (9, 0)):
        input, weight = (channels_last(tensor, copy, padded=True) for tensor in (input, weight))
        matrices = as_product(input, weight, bias, output, stride, padding)
        if matrices and grouped.accepts(matrices[0], matrices[2]):
            grouped.multiply(*matrices, 1.0, 1.0)
        else:
            convolve(input, weight, bias, output, stride, padding, *rest)
