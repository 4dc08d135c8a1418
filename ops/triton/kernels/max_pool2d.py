import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import flat_offsets, flat_span


@triton.jit
def max_pool2d_kernel(
    input,
    output,
    input_strides,
    shape,
    height,
    width,
    n,
    window: tl.constexpr,
    stride: tl.constexpr,
    padding: tl.constexpr,
    BLOCK_N: tl.constexpr,
):
    index = flat_span(tl.program_id(0), n, BLOCK_N)
    top = index // shape[3] % shape[2] * stride[0] - padding[0]
    left = index % shape[3] * stride[1] - padding[1]
    input += flat_offsets(index // shape[3] // shape[2], shape[:2], input_strides)

    peak = tl.full((BLOCK_N,), float("-inf"), tl.float32)
    for tap in range(window[0] * window[1]):
        y, x = top + tap // window[1], left + tap % window[1]
        inside = (index < n) & (y >= 0) & (y < height) & (x >= 0) & (x < width)
        offsets = y.to(tl.int64) * input_strides[2] + x.to(tl.int64) * input_strides[3]
        value = tl.load(input + offsets, inside, other=float("-inf")).to(tl.float32)
        peak = tl.where((value > peak) | (value != value), value, peak)
    tl.store(output + index, peak, index < n)


@autotune(spaces.POOLING)
def launch(
    input: Tensor, output: Tensor, window: tuple, stride: tuple, padding: tuple, **config: int
) -> None:
    n = output.numel()
    grid = (triton.cdiv(n, config["BLOCK_N"]),)
    sizes = tuple(output.shape), *input.shape[2:], n
    max_pool2d_kernel[grid](
        input, output, input.stride(), *sizes, window, stride, padding, **config
    )
