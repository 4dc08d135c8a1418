"""With the channels last, each step of the implicit product reads contiguous memory."""

import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.shared.views.layout import fits_int32
from ops.shared.views.relayout import channels_last
from ops.triton.tuned.copying import copy


@triton.jit
def conv2d_kernel(
    input,
    weight,
    bias,
    output,
    bias_stride,
    input_shape,
    output_shape,
    window: tl.constexpr,
    stride: tl.constexpr,
    padding: tl.constexpr,
    dilation: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    batch, height, width, channels = input_shape
    _, filters, out_height, out_width = output_shape
    pixels = out_height * out_width
    rows = (tl.program_id(0) // tl.cdiv(filters, BLOCK_N) * BLOCK_M + tl.arange(0, BLOCK_M))[
        :, None
    ]
    cols = (tl.program_id(0) % tl.cdiv(filters, BLOCK_N) * BLOCK_N + tl.arange(0, BLOCK_N))[None, :]
    image = rows // pixels
    top = rows % pixels // out_width * stride[0] - padding[0][0]
    left = rows % out_width * stride[1] - padding[1][0]
    weight += cols * window[0] * window[1] * channels

    accumulator = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for step in range(tl.cdiv(channels, BLOCK_K) * window[0] * window[1]):
        tap = step % (window[0] * window[1])
        channel = step // (window[0] * window[1]) * BLOCK_K + tl.arange(0, BLOCK_K)
        y, x = top + tap // window[1] * dilation[0], left + tap % window[1] * dilation[1]
        inside = (image < batch) & (y >= 0) & (y < height) & (x >= 0) & (x < width)
        offsets = ((image * height + y) * width + x) * channels + channel[None, :]
        patches = tl.load(input + offsets, inside & (channel[None, :] < channels), other=0)
        mask = (channel[:, None] < channels) & (cols < filters)
        weights = tl.load(weight + tap * channels + channel[:, None], mask, other=0)
        accumulator = tl.dot(patches, weights, accumulator)

    if bias is not None:
        accumulator += tl.load(bias + cols * bias_stride, cols < filters)
    output += (image * filters + cols) * pixels + rows % pixels
    tl.store(output, accumulator, (image < batch) & (cols < filters))


@autotune(spaces.CHANNELS_LAST_CONV2D)
def convolve(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    output: Tensor,
    *geometry: tuple,
    **config: int,
) -> None:
    filters = weight.shape[0]
    pixels = output.numel() // filters
    grid = (triton.cdiv(pixels, config["BLOCK_M"]) * triton.cdiv(filters, config["BLOCK_N"]),)
    bias_stride = None if bias is None else bias.stride(0)
    shapes = tuple(input.shape), tuple(output.shape), tuple(weight.shape[1:3])
    conv2d_kernel[grid](input, weight, bias, output, bias_stride, *shapes, *geometry, **config)


def accepts(input: Tensor, weight: Tensor, bias: Tensor | None, output: Tensor, *_: object) -> bool:
    return (
        input.itemsize == 2 and input.shape[1] % 16 == 0 and fits_int32(input, weight, bias, output)
    )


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
