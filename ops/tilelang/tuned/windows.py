"""A convolution as the persistent product, for which the copy engine gathers the patches.

`T.im2col` is right only for the padding that keeps an image's size. With less, the kernel computes
that larger result, and stores its middle.
"""

import math

import tilelang.language as T
from torch import Tensor

from ops.tilelang.kernels.conv2d import coordinates
from ops.tilelang.kernels.dependent_launch import wait_for_inputs
from ops.tilelang.kernels.indexing import once
from ops.tilelang.kernels.product import describable
from ops.tilelang.runtime import jit
from ops.tilelang.spaces import products
from ops.tilelang.tuned import pipeline
from ops.tilelang.tuned.persistent import Schedule, accumulate, locate
from ops.tilelang.tuned.pipeline import WARP, Ring
from ops.toolkit import autotune


@jit(input="batch H W C", output="batch K P Q")
def windows(
    input: T.Tensor,
    weight: T.Tensor,
    bias: "T.Tensor | None",
    output: T.Tensor,
    geometry: tuple[int, int, int, int],
    images: tuple[int, int],
    blocks: T.int32,
    plan: Schedule,
) -> None:
    T.annotate_pass_configs(pipeline.OWN_BARRIERS)
    (batch, filters, height, width), (rows, cols, inner, stages) = output.shape, plan
    top, left = (images[0] - height) // 2, (images[1] - width) // 2
    with T.Kernel(blocks, threads=plan.threads) as block:
        wait_for_inputs()
        patches = T.alloc_shared((stages, rows, inner), input.dtype)
        weights = T.alloc_shared((stages, cols, inner), input.dtype)
        result = T.alloc_fragment((rows, cols), T.float32)
        ring = Ring(stages, plan.consumers)
        down = once(T.ceildiv(batch * math.prod(images), rows))
        across, steps = T.ceildiv(filters, cols), weight.shape[2] // inner
        tile = T.alloc_var(T.int32, block)

        if T.get_thread_binding() >= plan.consumers:
            pipeline.give_registers(rows)
            if T.get_thread_binding() < plan.consumers + WARP:
                while tile < down * across:
                    _, pixel, filter = locate(tile, down, across, plan)
                    for step in T.serial(steps):
                        ring.reserve()
                        ring.load_patches(input, (pixel // rows, step, *geometry), patches)
                        ring.load(weight, (0, filter, step * inner), weights)
                        ring.commit()
                    tile += blocks
        else:
            pipeline.take_registers(rows)
            while tile < down * across:
                _, pixel, filter = locate(tile, down, across, plan)
                accumulate(ring, patches, weights, (False, True), result, steps)
                if bias is not None:
                    for i, j in T.Parallel(rows, cols):
                        result[i, j] += bias[filter + j]
                image, p, q = coordinates(pixel, rows, (batch, *images))
                for i, j in T.Parallel(rows, cols):
                    output[image[i], filter + j, p[i] - top, q[i] - left] = result[i, j]
                tile += blocks


def accepts(input: Tensor, weight: Tensor, stride: tuple, padding: tuple, dilation: tuple) -> bool:
    """The channels of both are last."""
    window, pad = weight.shape[1:3], padding[0][0]
    square = all(rows == cols for rows, cols in (window, stride, padding, padding[0], dilation))
    reach = dilation[0] * (window[0] - 1)
    centred = reach % 2 == 0 and (2 * pad == reach or (2 * pad < reach and stride[0] == 1))
    # The border that is computed in vain may at most double the work.
    small_border = min(input.shape[1:3]) >= 4 * (reach - 2 * pad)
    possible = input.shape[3] % 64 == 0 and reach < 256 and stride[0] <= 8
    suited = square and centred and small_border and possible
    return suited and pipeline.on_hopper(input) and describable(input, weight.flatten(1))


@autotune(products.WINDOWS)
def convolve(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    output: Tensor,
    stride: tuple,
    padding: tuple,
    dilation: tuple,
    **config: int,
) -> None:
    window, plan = weight.shape[1], Schedule(**config)
    geometry = window, stride[0], dilation[0], dilation[0] * (window - 1) // 2
    images = tuple(math.ceil(size / stride[0]) for size in input.shape[1:3])
    blocks = plan.blocks(output, 1, len(input) * math.prod(images), len(weight))
    windows(input, weight.flatten(1)[None], bias, output, geometry, images, blocks, plan)
