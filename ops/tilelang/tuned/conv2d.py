"""With the channels last, each step of the implicit product reads contiguous memory."""

import math

import tilelang.language as T
from torch import Tensor

from ops.tilelang.kernels.conv2d import coordinates, under
from ops.tilelang.kernels.dependent_launch import wait_for_inputs
from ops.tilelang.kernels.gathering import by_vectors
from ops.tilelang.kernels.product import Form, Tile, buffers, dot, load, locate, pipelined, staged
from ops.tilelang.runtime import jit
from ops.tilelang.spaces import products
from ops.tilelang.tuned import persistent, windows
from ops.tilelang.tuned.copying import copy
from ops.toolkit import (
    as_product,
    autotune,
    capability,
    channels_last,
    dependent_launches,
    worth_channels_last,
)

_FORM = Form("ieee", transposed=(False, True))


@jit(input="batch H W C", output="batch K P Q")
def conv2d(
    input: T.Tensor,
    weight: T.Tensor,
    bias: "T.Tensor | None",
    output: T.Tensor,
    filters_last: bool,
    window: tuple,
    geometry: tuple,
    tile: Tile,
) -> None:
    (batch, filters, height, width), channels = output.shape, input.shape[3]
    pixels, run = (batch, height, width), math.gcd(int(channels), 8)  # Of adjacent channels.
    runs = tile.BLOCK_K // run
    across = T.ceildiv(filters, tile.BLOCK_N)
    down = T.ceildiv(batch * height * width, tile.BLOCK_M)
    with T.Kernel(down * across, threads=tile.THREADS) as block:
        wait_for_inputs()
        pixel, filter = locate(block, across, tile)
        patches, weights, result = buffers(input.dtype, _FORM, tile)
        layout = by_vectors(patches.shape, input.dtype, tile.THREADS)
        image, p, q = coordinates(pixel, tile.BLOCK_M, pixels)
        for step in pipelined(weight.shape[1], tile.BLOCK_K, tile.STAGES):
            r, s, c = coordinates(step * runs, runs, (*window, channels // run))
            for i, k in T.Parallel(*patches.shape, loop_layout=layout):
                y_x = under((p[i], q[i]), (r[k // run], s[k // run]), geometry)
                # Past the last tap, an image past the last one gives zeros.
                place = T.Select(r[k // run] < window[0], image[i], batch), *y_x
                patches[i, k] = input[(*place, c[k // run] * run + k % run)]
            load(weight, (filter, step * tile.BLOCK_K), weights, _FORM)
            dot(patches, weights, result, _FORM)

        if bias is not None:
            for i, j in T.Parallel(*result.shape):
                result[i, j] += bias[filter + j]
        source = staged(result, output.dtype) if filters_last else result
        layout = by_vectors(result.shape, output.dtype, tile.THREADS) if filters_last else None
        image, p, q = coordinates(pixel, tile.BLOCK_M, pixels)
        for i, j in T.Parallel(*result.shape, loop_layout=layout):
            output[image[i], filter + j, p[i], q[i]] = source[i, j]


@autotune(products.CHANNELS_LAST_CONV2D)
def convolve(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    output: Tensor,
    *geometry: tuple,
    **config: int,
) -> None:
    layout = output.stride(1) == 1, tuple(weight.shape[1:3])
    conv2d(input, weight.flatten(1), bias, output, *layout, geometry, Tile(**config))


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
        elif windows.accepts(input, weight, stride, padding, dilation):
            windows.convolve(input, weight, bias, output, stride, padding, dilation)
        else:
            convolve(input, weight, bias, output, stride, padding, dilation)
