"""With the channels last, each step of the implicit product reads contiguous memory.

All sizes but the batch's are constant.
"""

import triton
from torch import Tensor
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from ops.gluon import spaces
from ops.gluon.kernels.conv2d import geometry_of, store
from ops.gluon.kernels.tiles import accumulate, axes_of, fetch, fetch_block, new_tiles
from ops.gluon.runtime import on_hopper
from ops.gluon.tuned import persistent
from ops.gluon.tuned.copying import copy
from ops.toolkit import as_product, autotune, channels_last, dependent_launches, worth_channels_last


@gluon.jit
def fetch_factors(
    left,
    right,
    step,
    input,
    weight,
    batch,
    first,
    image_shape: gl.constexpr,
    result_shape: gl.constexpr,
    geometry: gl.constexpr,
):
    height: gl.constexpr = image_shape[0]
    width: gl.constexpr = image_shape[1]
    channels: gl.constexpr = image_shape[2]
    area: gl.constexpr = result_shape[1] * result_shape[2]
    window: gl.constexpr = geometry[0]
    stride: gl.constexpr = geometry[1]
    padding: gl.constexpr = geometry[2]
    dilation: gl.constexpr = geometry[3]
    k: gl.constexpr = window[0] * window[1] * channels
    start = step * left.shape[1]
    fetch_block(left, weight, (k, 1), first[0], start, result_shape[0], k, True)

    inner, pixels = axes_of(right)
    inner, pixels = start + inner, first[1] + pixels
    image, pixel, tap = pixels // area, pixels % area, inner // channels
    y = pixel // result_shape[2] * stride[0] - padding[0] + tap // window[1] * dilation[0]
    x = pixel % result_shape[2] * stride[1] - padding[1] + tap % window[1] * dilation[1]
    inside = (image < batch) & (y >= 0) & (y < height) & (x >= 0) & (x < width) & (inner < k)
    offsets = ((image * height + y) * width + x) * channels + inner % channels
    fetch(right, input + offsets, inside, True)


@gluon.jit
def conv2d_kernel(
    input,
    weight,
    bias,
    output,
    bias_stride,
    batch,
    output_strides: gl.constexpr,
    image_shape: gl.constexpr,
    result_shape: gl.constexpr,
    geometry: gl.constexpr,
    BLOCK_M: gl.constexpr,
    BLOCK_N: gl.constexpr,
    BLOCK_K: gl.constexpr,
    STAGES: gl.constexpr,
):
    bands = gl.cdiv(result_shape[0], BLOCK_N)
    first = (gl.program_id(0) % bands * BLOCK_N, gl.program_id(0) // bands * BLOCK_M)
    left = new_tiles(weight, STAGES, BLOCK_N, BLOCK_K)
    right = new_tiles(input, STAGES, BLOCK_K, BLOCK_M, by_columns=True)
    k = geometry[0][0] * geometry[0][1] * image_shape[2]
    sums = accumulate(
        fetch_factors,
        (input, weight, batch, first, image_shape, result_shape, geometry),
        k,
        left,
        right,
    )
    shape = (batch, result_shape[0], result_shape[1], result_shape[2])
    store(output, bias, output_strides, bias_stride, shape, sums, first, output_strides[1] == 1)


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
    pixels = output.numel() // filters
    grid = (triton.cdiv(pixels, config["BLOCK_M"]) * triton.cdiv(filters, config["BLOCK_N"]),)
    bias_stride = None if bias is None else bias.stride(0)
    shapes = batch, output.stride(), tuple(input.shape[1:]), tuple(output.shape[1:])
    geometry = geometry_of(weight.shape[1:3], *geometry)
    conv2d_kernel[grid](input, weight, bias, output, bias_stride, *shapes, geometry, **config)


def accepts(input: Tensor, weight: Tensor, bias: Tensor | None, output: Tensor, *_: object) -> bool:
    aligned = input.data_ptr() % 16 == weight.data_ptr() % 16 == 0
    return on_hopper(input) and aligned and worth_channels_last(input, weight, output)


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
    with dependent_launches():
        input, weight = (channels_last(tensor, copy, padded=True) for tensor in (input, weight))
        matrices = as_product(input, weight, bias, output, stride, padding)
        if matrices and persistent.accepts(*matrices[:3]):
            persistent.multiply(*matrices, 1.0, 1.0)
        else:
            convolve(input, weight, bias, output, stride, padding, dilation)
