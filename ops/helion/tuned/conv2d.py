"""With the channels last, each step of the implicit product reads contiguous memory."""

import helion.language as hl
import torch
from torch import Tensor

from ops.helion.runtime import run
from ops.helion.tuned import addmm, mm, persistent
from ops.helion.tuned.copying import copy
from ops.toolkit import (
    as_product,
    autotune,
    capability,
    channels_last,
    dependent_launches,
    spaces,
    worth_channels_last,
)


def conv2d_kernel(input, weight, bias, output, geometry: hl.constexpr):
    window_width, stride, padding, dilation = geometry
    batch, height, width, channels = input.shape
    _, filters, out_height, out_width = output.shape
    for cols, rows in hl.tile([filters, batch * out_height * out_width]):
        image = (rows.index // (out_height * out_width))[:, None]
        p, q = (rows.index // out_width % out_height)[:, None], (rows.index % out_width)[:, None]
        accumulator = hl.zeros([rows, cols], dtype=torch.float32)
        for inner in hl.tile(weight.size(1)):
            tap, channel = (inner.index // channels)[None, :], (inner.index % channels)[None, :]
            y = p * stride[0] - padding[0][0] + tap // window_width * dilation[0]
            x = q * stride[1] - padding[1][0] + tap % window_width * dilation[1]
            inside = (image < batch) & (y >= 0) & (y < height) & (x >= 0) & (x < width)
            inside = inside & (inner.index < weight.size(1))[None, :]
            patches = hl.load(input, [image, y, x, channel], inside)
            accumulator = hl.dot(patches, weight[cols, inner].T, accumulator)
        if bias is not None:
            accumulator += bias[cols][None, :]
        output[image, cols.index[None, :], p, q] = accumulator


@autotune(spaces.CHANNELS_LAST_CONV2D)
def convolve(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    output: Tensor,
    *geometry: tuple,
    **config: int,
) -> None:
    arguments = input, weight.flatten(1), bias, output, (weight.shape[2], *geometry)
    run(conv2d_kernel, *arguments, blocks="NMK", **config)


def accepts(input: Tensor, weight: Tensor, bias: Tensor | None, output: Tensor, *_: object) -> bool:
    return worth_channels_last(input, weight, output) and output.numel() > 1


def launch(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    output: Tensor,
    stride: tuple,
    padding: tuple,
    dilation: tuple,
    _: str,
) -> None:
    with dependent_launches(capability(input.device) >= (9, 0)):
        input, weight = (channels_last(tensor, copy, padded=True) for tensor in (input, weight))
        matrices = as_product(input, weight, bias, output, stride, padding)
        if matrices and persistent.accepts(matrices[0], matrices[2]):
            (mm if bias is None else addmm).products[0](*matrices, 1.0, 1.0)
        else:
            convolve(input, weight, bias, output, stride, padding, dilation)
