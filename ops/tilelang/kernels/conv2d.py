import math

import tilelang.language as T
from torch import Tensor

from ops.tilelang.kernels.indexing import unravel
from ops.tilelang.kernels.product import Form, Tile, buffers, dot, locate, pipelined
from ops.tilelang.runtime import jit
from ops.tilelang.spaces import products
from ops.toolkit import autotune

TAKES = ("channels_last",)


@jit(input="batch C H W", output="batch K P Q")
def conv2d(
    input: T.Tensor,
    weight: T.Tensor,
    bias: "T.Tensor | None",
    output: T.Tensor,
    window: tuple,
    stride: tuple,
    padding: tuple,
    dilation: tuple,
    form: Form,
    tile: Tile,
) -> None:
    # An implicit product: (filters, channels * window) by (channels * window, output pixels).
    batch, filters, height, width = output.shape
    terms = input.shape[1], *window
    across = T.ceildiv(batch * height * width, tile.BLOCK_N)
    with T.Kernel(T.ceildiv(filters, tile.BLOCK_M) * across, threads=tile.THREADS) as block:
        filter, pixel = locate(block, across, tile)
        weights, patches, result = buffers(input.dtype, form, tile)
        for step in pipelined(math.prod(terms), tile.BLOCK_K, tile.STAGES):
            for i, k in T.Parallel(*weights.shape):
                term = unravel(step * tile.BLOCK_K + k, weight.shape[1:])
                weights[i, k] = weight[(filter + i, *term)]
            for k, j in T.Parallel(*patches.shape):
                channel, r, s = unravel(step * tile.BLOCK_K + k, terms)
                image, p, q = unravel(pixel + j, (batch, height, width))
                y = p * stride[0] - padding[0][0] + r * dilation[0]
                x = q * stride[1] - padding[1][0] + s * dilation[1]
                patches[k, j] = input[image, channel, y, x]
            dot(weights, patches, result, form)

        for i, j in T.Parallel(*result.shape):
            if bias is not None:
                result[i, j] += bias[filter + i]
            image, p, q = unravel(pixel + j, (batch, height, width))
            output[image, filter + i, p, q] = result[i, j]


@autotune(products.CONV2D)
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
    geometry = tuple(weight.shape[2:]), stride, padding, dilation
    weight = weight.flatten(1) if weight.is_contiguous() else weight  # For wide loads.
    conv2d(input, weight, bias, output, *geometry, Form(precision), Tile(**config))
