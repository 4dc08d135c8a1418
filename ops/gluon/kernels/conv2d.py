"""An implicit product: (filters, channels * window) by (channels * window, output pixels)."""

import triton
from torch import Tensor
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from ops.gluon import spaces
from ops.gluon.kernels.indexing import axes, axes_like, flat_offsets, run_of, tile_layout
from ops.gluon.kernels.tiles import accumulate, axes_of, fetch, new_tiles
from ops.gluon.runtime import has_wide_rows, needs_hopper
from ops.toolkit import autotune

TAKES = ("channels_last",)


@gluon.jit
def fetch_factors(
    left,
    right,
    step,
    input,
    weight,
    input_strides,
    weight_strides,
    input_shape,
    weight_shape,
    output_shape,
    first,
    geometry: gl.constexpr,
    wide: gl.constexpr,
):
    window: gl.constexpr = geometry[0]
    stride: gl.constexpr = geometry[1]
    padding: gl.constexpr = geometry[2]
    dilation: gl.constexpr = geometry[3]
    batch, channels, height, width = input_shape
    start = step * left.shape[1]

    filters, inner = axes_of(left)
    filters, inner = first[0] + filters, start + inner
    weight += filters * weight_strides[0]
    weight += flat_offsets(inner, weight_shape[2:], weight_strides[1:])
    fetch(left, weight, (filters < weight_shape[0]) & (inner < weight_shape[1]), wide)

    layout: gl.constexpr = tile_layout(right.shape, 1, gl.num_warps())
    inner, pixels = axes(right.shape[0], right.shape[1], layout)
    inner, pixels = start + inner, first[1] + pixels
    band, channel = pixels // output_shape[3], (inner // (window[0] * window[1])).to(gl.int64)
    image, p, q = band // output_shape[2], band % output_shape[2], pixels % output_shape[3]
    r, s = (inner // window[1] % window[0]).to(gl.int64), (inner % window[1]).to(gl.int64)
    y = p * stride[0] - padding[0] + r * dilation[0]
    x = q * stride[1] - padding[1] + s * dilation[1]
    inside = (image < batch) & (y >= 0) & (y < height) & (x >= 0) & (x < width)
    input += image * input_strides[0] + channel * input_strides[1]
    input += y * input_strides[2] + x * input_strides[3]
    fetch(right, input, inside & (channel < channels), False)


@gluon.jit
def store(output, bias, strides, bias_stride, shape, sums, first, channels_last: gl.constexpr):
    """`first` has the tile's first filter and pixel."""
    dtype: gl.constexpr = output.dtype.element_ty
    if bias is not None:
        filters = first[0] + axes_like(sums)[0]
        sums += gl.load(bias + filters.to(gl.int64) * bias_stride, filters < shape[1])
    run: gl.constexpr = run_of(dtype) if channels_last else 1
    layout: gl.constexpr = tile_layout(sums.shape, run, gl.num_warps(), channels_last)
    filters, pixels = axes(sums.shape[0], sums.shape[1], layout)
    filters, pixels = first[0] + filters, first[1] + pixels
    band, q = pixels // shape[3], (pixels % shape[3]).to(gl.int64)
    image, p = (band // shape[2]).to(gl.int64), (band % shape[2]).to(gl.int64)
    output += image * strides[0] + p * strides[2] + q * strides[3]
    output += filters.to(gl.int64) * strides[1]
    mask = (image < shape[0]) & (filters < shape[1])
    gl.store(output, gl.convert_layout(sums.to(dtype), layout), mask)


@gluon.jit
def conv2d_kernel(
    input,
    weight,
    bias,
    output,
    input_strides,
    weight_strides,
    bias_stride,
    output_strides,
    input_shape,
    weight_shape,
    output_shape,
    geometry: gl.constexpr,
    precision: gl.constexpr,
    wide: gl.constexpr,
    channels_last: gl.constexpr,
    BLOCK_M: gl.constexpr,
    BLOCK_N: gl.constexpr,
    BLOCK_K: gl.constexpr,
    STAGES: gl.constexpr,
):
    bands = gl.cdiv(output_shape[1], BLOCK_N)
    band, tile = (gl.program_id(0) % bands).to(gl.int64), (gl.program_id(0) // bands).to(gl.int64)
    first = (band * BLOCK_N, tile * BLOCK_M)
    left = new_tiles(weight, STAGES, BLOCK_N, BLOCK_K)
    right = new_tiles(input, STAGES, BLOCK_K, BLOCK_M)
    sums = accumulate(
        fetch_factors,
        (
            input,
            weight,
            input_strides,
            weight_strides,
            input_shape,
            weight_shape,
            output_shape,
            first,
            geometry,
            wide,
        ),
        weight_shape[1],
        left,
        right,
        precision,
    )
    store(output, bias, output_strides, bias_stride, output_shape, sums, first, channels_last)


def geometry_of(window: tuple, stride: tuple, padding: tuple, dilation: tuple) -> tuple:
    """Four pairs. The padding after an image shows only in the output's size."""
    return tuple(window), stride, tuple(before for before, _ in padding), dilation


@needs_hopper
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
    filters, geometry = len(weight), geometry_of(weight.shape[2:], stride, padding, dilation)
    weight = weight.flatten(1) if weight.is_contiguous() else weight
    pixels, k = output.numel() // filters, weight.numel() // filters
    grid = (triton.cdiv(pixels, config["BLOCK_M"]) * triton.cdiv(filters, config["BLOCK_N"]),)
    bias_stride = None if bias is None else bias.stride(0)
    strides = input.stride(), weight.stride(), bias_stride, output.stride()
    # The weight's are its filters, their terms, and the dimensions that hold those.
    sizes = tuple(input.shape), (filters, k, *weight.shape[1:]), tuple(output.shape)
    how = precision, weight.ndim == 2 and has_wide_rows(weight), not output.is_contiguous()
    conv2d_kernel[grid](input, weight, bias, output, *strides, *sizes, geometry, *how, **config)
