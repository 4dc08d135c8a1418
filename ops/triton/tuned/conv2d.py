"""With the channels last, each step of the implicit product reads contiguous memory.

All sizes but the batch's are constant.
"""

import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.machine.hardware import capability
from ops.shared.machine.internals import dependent_launches
from ops.shared.tuning import autotune
from ops.shared.views.relayout import as_product, channels_last, padded_pixels, worth_channels_last
from ops.triton.tuned import persistent
from ops.triton.tuned.copying import copy


@triton.jit
def conv2d_kernel(
    input,
    weight,
    bias,
    output,
    bias_stride,
    batch,
    image_shape: tl.constexpr,
    result_shape: tl.constexpr,
    output_strides: tl.constexpr,
    padded: tl.constexpr,
    window: tl.constexpr,
    stride: tl.constexpr,
    padding: tl.constexpr,
    dilation: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    height: tl.constexpr = image_shape[0]
    width: tl.constexpr = image_shape[1]
    channels: tl.constexpr = image_shape[2]
    filters: tl.constexpr = result_shape[0]
    pixels: tl.constexpr = result_shape[1] * result_shape[2]
    k: tl.constexpr = window[0] * window[1] * channels
    rows = tl.program_id(0) // tl.cdiv(filters, BLOCK_N) * BLOCK_M + tl.arange(0, BLOCK_M)
    cols = tl.program_id(0) % tl.cdiv(filters, BLOCK_N) * BLOCK_N + tl.arange(0, BLOCK_N)
    image, pixel = rows // padded, rows % padded
    top = pixel[:, None] // result_shape[2] * stride[0] - padding[0][0]
    left = pixel[:, None] % result_shape[2] * stride[1] - padding[1][0]

    # The product is transposed, as the output is.
    accumulator = tl.zeros((BLOCK_N, BLOCK_M), tl.float32)
    for start in range(0, k, BLOCK_K):
        inner = start + tl.arange(0, BLOCK_K)[None, :]
        tap = inner // channels
        y, x = top + tap // window[1] * dilation[0], left + tap % window[1] * dilation[1]
        inside = (image[:, None] < batch) & (y >= 0) & (y < height) & (x >= 0) & (x < width)
        offsets = ((image[:, None] * height + y) * width + x) * channels + inner % channels
        patches = tl.load(input + offsets, inside & (inner < k), other=0)
        mask = (cols[:, None] < filters) & (inner < k)
        weights = tl.load(weight + cols[:, None] * k + inner, mask, other=0)
        accumulator = tl.dot(weights, patches.T, accumulator)

    if bias is not None:
        accumulator += tl.load(bias + cols * bias_stride, cols < filters)[:, None]
    output += image * filters * pixels + pixel * output_strides[1]
    output += cols[:, None] * output_strides[0]
    tl.store(output, accumulator, (image < batch) & (pixel < pixels) & (cols[:, None] < filters))


@autotune(spaces.CHANNELS_LAST_CONV2D)
def convolve(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    output: Tensor,
    *geometry: tuple,
    **config: int,
) -> None:
    batch, filters = output.shape[:2]
    strides, padded = output.flatten(2).stride()[1:], padded_pixels(output)
    pixels = batch * padded
    grid = (triton.cdiv(pixels, config["BLOCK_M"]) * triton.cdiv(filters, config["BLOCK_N"]),)
    bias_stride = None if bias is None else bias.stride(0)
    shapes = batch, tuple(input.shape[1:]), tuple(output.shape[1:]), strides, padded
    geometry = tuple(weight.shape[1:3]), *geometry
    conv2d_kernel[grid](input, weight, bias, output, bias_stride, *shapes, *geometry, **config)


def accepts(input: Tensor, weight: Tensor, bias: Tensor | None, output: Tensor, *_: object) -> bool:
    return worth_channels_last(input, weight, output)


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
        if matrices and persistent.accepts(*matrices[:3]):
            persistent.multiply(*matrices, 1.0, 1.0)
        else:
            convolve(input, weight, bias, output, stride, padding, dilation)
