import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.operators.conv2d import by_filter
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import flat_offsets, span

TAKES = ("channels_last",)


@triton.jit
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
    k,
    window: tl.constexpr,
    stride: tl.constexpr,
    padding: tl.constexpr,
    dilation: tl.constexpr,
    precision: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    # An implicit product: (output pixels, channels * window) by (channels * window, filters).
    batch, _, height, width = input_shape
    _, filters, out_height, out_width = output_shape
    rows = span(tl.program_id(0) // tl.cdiv(filters, BLOCK_N), BLOCK_M)[:, None]
    cols = span(tl.program_id(0) % tl.cdiv(filters, BLOCK_N), BLOCK_N)[None, :]
    image, p, q = rows // out_width // out_height, rows // out_width % out_height, rows % out_width
    input += image * input_strides[0]
    weight += cols * weight_strides[-1]

    accumulator = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for start in range(0, k, BLOCK_K):
        inner = start + tl.arange(0, BLOCK_K)
        channel = (inner // (window[0] * window[1])).to(tl.int64)
        r, s = (inner // window[1] % window[0]).to(tl.int64), (inner % window[1]).to(tl.int64)
        y = p * stride[0] - padding[0][0] + r[None, :] * dilation[0]
        x = q * stride[1] - padding[1][0] + s[None, :] * dilation[1]
        inside = (image < batch) & (y >= 0) & (y < height) & (x >= 0) & (x < width)
        offsets = channel[None, :] * input_strides[1] + y * input_strides[2] + x * input_strides[3]
        patches = tl.load(input + offsets, inside & (inner[None, :] < k), other=0)
        taps = flat_offsets(inner[:, None], weight_shape, weight_strides)
        weights = tl.load(weight + taps, (inner[:, None] < k) & (cols < filters), other=0)
        accumulator = tl.dot(patches, weights, accumulator, input_precision=precision)

    if bias is not None:
        accumulator += tl.load(bias + cols * bias_stride, cols < filters)
    output += image * output_strides[0] + p * output_strides[2] + q * output_strides[3]
    tl.store(output + cols * output_strides[1], accumulator, (image < batch) & (cols < filters))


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
    filters, window, weight = weight.shape[0], tuple(weight.shape[2:]), by_filter(weight)
    pixels, k = output.numel() // filters, weight.numel() // filters
    grid = (triton.cdiv(pixels, config["BLOCK_M"]) * triton.cdiv(filters, config["BLOCK_N"]),)
    bias_stride = None if bias is None else bias.stride(0)
    strides = input.stride(), weight.stride(), bias_stride, output.stride()
    sizes = tuple(input.shape), tuple(weight.shape[:-1]), tuple(output.shape), k
    geometry = window, stride, padding, dilation
    conv2d_kernel[grid](
        input, weight, bias, output, *strides, *sizes, *geometry, precision, **config
    )
