"""With the sizes compiled in and the window unrolled, each tap is a load at a constant offset."""

import math

import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.shared.views.layout import fits_int32


@triton.jit
def max_pool2d_kernel(
    input,
    output,
    n,
    size: tl.constexpr,
    out_size: tl.constexpr,
    window: tl.constexpr,
    stride: tl.constexpr,
    padding: tl.constexpr,
    BLOCK_N: tl.constexpr,
):
    index = tl.program_id(0) * BLOCK_N + tl.arange(0, BLOCK_N)
    top = index // out_size[1] % out_size[0] * stride[0] - padding[0]
    left = index % out_size[1] * stride[1] - padding[1]
    input += (index // out_size[1] // out_size[0] * size[0] + top) * size[1] + left

    peak = tl.full((BLOCK_N,), float("-inf"), tl.float32)
    for tap in tl.static_range(window[0] * window[1]):
        y, x = top + tap // window[1], left + tap % window[1]
        inside = (index < n) & (y >= 0) & (y < size[0]) & (x >= 0) & (x < size[1])
        value = tl.load(input + tap // window[1] * size[1] + tap % window[1], inside, float("-inf"))
        peak = tl.maximum(peak, value, tl.PropagateNan.ALL)
    tl.store(output + index, peak, index < n)


def accepts(input: Tensor, output: Tensor, window: tuple, *_: object) -> bool:
    small = math.prod(window) <= spaces.MOST_UNROLLED_TAPS
    return small and input.is_contiguous() and fits_int32(input, output)


@autotune(spaces.POOLING)
def launch(input: Tensor, output: Tensor, *geometry: tuple, **config: int) -> None:
    n, sizes = output.numel(), (tuple(input.shape[2:]), tuple(output.shape[2:]))
    grid = (triton.cdiv(n, config["BLOCK_N"]),)
    max_pool2d_kernel[grid](input, output, n, *sizes, *geometry, **config)
