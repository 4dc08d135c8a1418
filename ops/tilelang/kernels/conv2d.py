import math

import tilelang.language as T
from torch import Tensor

from ops.tilelang.kernels.gathering import by_vectors
from ops.tilelang.kernels.indexing import unravel
from ops.tilelang.kernels.product import Form, Tile, buffers, dot, locate, pipelined
from ops.tilelang.runtime import jit
from ops.tilelang.spaces import products
from ops.toolkit import autotune

TAKES = ("channels_last",)


@T.macro
def coordinates(start, count, shape):
    """Of `count` indices into three axes. Inside an address, each division would take 64 bits."""
    outer, middle, inner = (T.alloc_fragment(count, start.dtype) for _ in shape)
    for i in T.Parallel(count):
        outer[i], middle[i], inner[i] = unravel(start + i, shape)
    return outer, middle, inner


def under(pixel: tuple, tap: tuple, geometry: tuple) -> tuple:
    """The input's row and column under this tap of the window for an output's pixel."""
    axes = zip(pixel, tap, *geometry, strict=True)
    return tuple(p * stride - pad[0] + r * dilation for p, r, stride, pad, dilation in axes)


@jit(input="batch C H W", output="batch K P Q")
def conv2d(
    input: T.Tensor,
    weight: T.Tensor,
    bias: "T.Tensor | None",
    output: T.Tensor,
    window: tuple,
    geometry: tuple,
    form: Form,
    tile: Tile,
) -> None:
    # An implicit product: (filters, channels * window) by (channels * window, output pixels).
    batch, filters, height, width = output.shape
    terms, pixels = (input.shape[1], *window), (batch, height, width)
    across = T.ceildiv(math.prod(pixels), tile.BLOCK_N)
    with T.Kernel(T.ceildiv(filters, tile.BLOCK_M) * across, threads=tile.THREADS) as block:
        filter, pixel = locate(block, across, tile)
        weights, patches, result = buffers(input.dtype, form, tile)
        singly = input.dtype, tile.THREADS, input.dtype.bytes
        # A vector of strided weights could cross a filter's end.
        layout = None if len(weight.shape) == 2 else by_vectors(weights.shape, *singly)
        image, p, q = coordinates(pixel, tile.BLOCK_N, pixels)
        for step in pipelined(math.prod(terms), tile.BLOCK_K, tile.STAGES):
            for i, k in T.Parallel(*weights.shape, loop_layout=layout):
                term = unravel(step * tile.BLOCK_K + k, weight.shape[1:])
                weights[i, k] = weight[(filter + i, *term)]
            channel, r, s = coordinates(step * tile.BLOCK_K, tile.BLOCK_K, terms)
            for k, j in T.Parallel(*patches.shape, loop_layout=by_vectors(patches.shape, *singly)):
                place = image[j], channel[k], *under((p[j], q[j]), (r[k], s[k]), geometry)
                patches[k, j] = input[place]
            dot(weights, patches, result, form)

        image, p, q = coordinates(pixel, tile.BLOCK_N, pixels)  # In the result's layout.
        for i, j in T.Parallel(*result.shape):
            if bias is not None:
                result[i, j] += bias[filter + i]
            output[image[j], filter + i, p[j], q[j]] = result[i, j]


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
    window, geometry = tuple(weight.shape[2:]), (stride, padding, dilation)
    weight = weight.flatten(1) if weight.is_contiguous() else weight  # For wide loads.
    conv2d(input, weight, bias, output, window, geometry, Form(precision), Tile(**config))
