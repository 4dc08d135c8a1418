"""A row that fits one block is read once. A few longer ones are shared among programs."""

import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import flat_offsets, span
from ops.triton.tuned import long_softmax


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
    rows, cols = span(tl.program_id(0), BLOCK_M)[:, None], span(0, BLOCK_N)[None, :]
    mask = (rows < m) & (cols < n)
    input += flat_offsets(rows, shape, input_strides) + cols * input_strides[-1]
    output += flat_offsets(rows, shape, output_strides) + cols * output_strides[-1]
    x = tl.load(input, mask, other=float("-inf")).to(tl.float32)
    weights = tl.exp(x - tl.max(x, 1)[:, None])
    tl.store(output, weights / tl.sum(weights, 1)[:, None], mask)


@autotune(spaces.WHOLE_ROWS)
def whole_rows(input: Tensor, output: Tensor, **config: int) -> None:
    shape, n = input.shape[:-1], input.shape[-1]
    m = shape.numel()
    grid = (triton.cdiv(m, config["BLOCK_M"]),)
    strides = input.stride(), output.stride()
    softmax_kernel[grid](input, output, *strides, tuple(shape), m, n, **config)


def accepts(input: Tensor, *_: object) -> bool:
    return input.shape[-1] <= spaces.LONGEST_WHOLE_ROW or spaces.has_few_long_rows(input)


def launch(input: Tensor, output: Tensor) -> None:
    (long_softmax.launch if spaces.has_few_long_rows(input) else whole_rows)(input, output)
