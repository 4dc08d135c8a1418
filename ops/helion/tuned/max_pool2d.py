"""With the window unrolled, each tap is a load at a constant offset."""

import math

import helion.language as hl
import torch
from torch import Tensor

from ops.helion.runtime import run
from ops.toolkit import autotune, fits_int32, spaces


def max_pool2d_kernel(input, output, geometry: hl.constexpr):
    window, stride, padding = geometry
    _, _, height, width = input.shape
    _, _, out_height, out_width = output.shape
    pixels, results = input.view(-1), output.view(-1)
    for tile in hl.tile(results.size(0)):
        top = tile.index // out_width % out_height * stride[0] - padding[0]
        left = tile.index % out_width * stride[1] - padding[1]
        corner = (tile.index // out_width // out_height * height + top) * width + left

        peak = hl.full([tile], -torch.inf, dtype=torch.float32)
        for down in hl.static_range(window[0]):
            for across in hl.static_range(window[1]):
                y, x = top + down, left + across
                inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
                value = hl.load(pixels, [corner + (down * width + across)], inside)
                peak = torch.where(inside, torch.maximum(peak, value), peak)
        results[tile] = peak


def accepts(input: Tensor, output: Tensor, window: tuple, *_: object) -> bool:
    small = math.prod(window) <= spaces.MOST_UNROLLED_TAPS
    several = min(input.numel(), output.numel()) > 1
    return small and several and input.is_contiguous() and fits_int32(input, output)


@autotune(spaces.POOLING)
def launch(input: Tensor, output: Tensor, *geometry: tuple, **config: int) -> None:
    run(max_pool2d_kernel, input, output, geometry, blocks="N", **config)
