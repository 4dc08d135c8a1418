import helion.language as hl
import torch
from torch import Tensor

from ops.helion.runtime import run
from ops.toolkit import autotune, spaces


def max_pool2d_kernel(input, output, geometry: hl.constexpr):
    window, stride, padding = geometry
    _, channels, height, width = input.shape
    _, _, out_height, out_width = output.shape
    results = output.view(-1, 1)
    for tile in hl.tile(results.size(0)):
        plane = tile.index // (out_height * out_width)
        top = tile.index // out_width % out_height * stride[0] - padding[0]
        left = tile.index % out_width * stride[1] - padding[1]
        image, channel = (plane // channels)[:, None], (plane % channels)[:, None]

        peak = hl.full([tile, 1], -torch.inf, dtype=torch.float32)
        for tap in hl.grid(window[0] * window[1]):
            y, x = top[:, None] + tap // window[1], left[:, None] + tap % window[1]
            inside = (image < input.size(0)) & (y >= 0) & (y < height) & (x >= 0) & (x < width)
            value = hl.load(input, [image, channel, y, x], inside)
            peak = torch.where(inside, torch.maximum(peak, value), peak)
        results[tile, :] = peak


@autotune(spaces.POOLING)
def launch(input: Tensor, output: Tensor, *geometry: tuple, **config: int) -> None:
    run(max_pool2d_kernel, input, output, geometry, blocks="N", **config)
