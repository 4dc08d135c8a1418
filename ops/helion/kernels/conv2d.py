import helion.language as hl
import torch
from torch import Tensor

from ops.helion.runtime import run
from ops.toolkit import autotune, spaces

TAKES = ("channels_last",)


def conv2d_kernel(input, weight, bias, output, geometry: hl.constexpr):
    # An implicit product: (output pixels, channels * window) by (channels * window, filters).
    stride, padding, dilation = geometry
    batch, channels, height, width = input.shape
    filters, _, window_height, window_width = weight.shape
    _, _, out_height, out_width = output.shape
    for cols, rows in hl.tile([filters, batch * out_height * out_width]):
        image = (rows.index // (out_height * out_width))[:, None]
        p, q = (rows.index // out_width % out_height)[:, None], (rows.index % out_width)[:, None]
        accumulator = hl.zeros([rows, cols], dtype=torch.float32)
        for inner in hl.tile(channels * window_height * window_width):
            channel = inner.index // (window_height * window_width)
            r, s = inner.index // window_width % window_height, inner.index % window_width
            y = p * stride[0] - padding[0][0] + r[None, :] * dilation[0]
            x = q * stride[1] - padding[1][0] + s[None, :] * dilation[1]
            inside = (image < batch) & (y >= 0) & (y < height) & (x >= 0) & (x < width)
            patches = hl.load(
                input, [image, channel[None, :], y, x], inside & (channel < channels)[None, :]
            )
            weights = weight[cols.index[None, :], channel[:, None], r[:, None], s[:, None]]
            accumulator = hl.dot(patches, weights, accumulator)
        if bias is not None:
            accumulator += bias[cols][None, :]
        output[image, cols.index[None, :], p, q] = accumulator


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
    arguments = input, weight, bias, output, (stride, padding, dilation)
    static = output.numel() > 1  # As in `run_product`.
    run(conv2d_kernel, *arguments, blocks="NMK", precision=precision, static=static, **config)
