import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import flat_offsets, span


@triton.jit
def softmax_kernel(
    input,
    output,
    input_strides,
    output_strides,
    shape,
    m,
    n,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
):
    rows = span(tl.program_id(0), BLOCK_M)[:, None]
    input += flat_offsets(rows, shape, input_strides)
    output += flat_offsets(rows, shape, output_strides)

    peak = tl.full((BLOCK_M,), float("-inf"), tl.float32)
    total = tl.zeros((BLOCK_M,), tl.float32)
    for block in range(tl.cdiv(n, BLOCK_N)):
        cols = span(block, BLOCK_N)[None, :]
        mask = (rows < m) & (cols < n)
        x = tl.load(input + cols * input_strides[-1], mask, other=float("-inf")).to(tl.float32)
        new_peak = tl.maximum(peak, tl.max(x, 1))
        shift = tl.where(new_peak == float("-inf"), 0, new_peak)  # -inf minus -inf is NaN.
        total = total * tl.exp(peak - shift) + tl.sum(tl.exp(x - shift[:, None]), 1)
        peak = new_peak

    for block in range(tl.cdiv(n, BLOCK_N)):
        cols = span(block, BLOCK_N)[None, :]
        mask = (rows < m) & (cols < n)
        y = tl.exp(tl.load(input + cols * input_strides[-1], mask) - peak[:, None]) / total[:, None]
        tl.store(output + cols * output_strides[-1], y, mask)


@autotune(spaces.ROWS)
def launch(input: Tensor, output: Tensor, **config: int) -> None:
    shape, n = input.shape[:-1], input.shape[-1]
    m = shape.numel()
    grid = (triton.cdiv(m, config["BLOCK_M"]),)
    strides = input.stride(), output.stride()
    softmax_kernel[grid](input, output, *strides, tuple(shape), m, n, **config)
