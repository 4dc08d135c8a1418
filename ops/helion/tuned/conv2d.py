"""With the channels last, each step of the implicit product reads contiguous memory."""

import helion.language as hl
import torch
from torch import Tensor

from ops.helion.runtime import run
from ops.helion.tuned.copying import copy
from ops.toolkit import autotune, channels_last, fits_int32, spaces


def conv2d_kernel(input, weight, bias, output, geometry: hl.constexpr):
    stride, padding, dilation = geometry
    batch, height, width, channels = input.shape
    filters, window_height, window_width, _ = weight.shape
    _, _, out_height, out_width = output.shape
    taps, block = window_height * window_width, hl.register_block_size(16, channels)
    for cols, rows in hl.tile([filters, batch * out_height * out_width]):
        image = (rows.index // (out_height * out_width))[:, None]
        p, q = (rows.index // out_width % out_height)[:, None], (rows.index % out_width)[:, None]
        accumulator = hl.zeros([rows, cols], dtype=torch.float32)
        # One loop for the window and the channels, since only the innermost is pipelined.
        for step in hl.grid((channels + block - 1) // block * taps):
            r, s = step // window_width % window_height, step % window_width
            channel = step // taps * block + hl.arange(block)
            known = (channel < channels)[None, :]
            y = p * stride[0] - padding[0][0] + r * dilation[0]
            x = q * stride[1] - padding[1][0] + s * dilation[1]
            inside = (image < batch) & (y >= 0) & (y < height) & (x >= 0) & (x < width)
            patches = hl.load(input, [image, y, x, channel[None, :]], inside & known)
            weights = hl.load(weight, [cols, r, s, channel], known)
            accumulator = hl.dot(patches, weights.T, accumulator)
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
    run(conv2d_kernel, input, weight, bias, output, geometry, blocks="KNM", **config)


def accepts(input: Tensor, weight: Tensor, bias: Tensor | None, output: Tensor, *_: object) -> bool:
    suited = input.itemsize == 2 and input.shape[1] % 16 == 0 and output.numel() > 1
    return suited and fits_int32(input, weight, bias, output)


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
    input, weight = channels_last(input, copy), channels_last(weight, copy)
    convolve(input, weight, bias, output, stride, padding, dilation)
