"""A row that fits one block is read once. A few longer ones are shared among programs."""

import triton
from torch import Tensor
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from ops.gluon.kernels.indexing import flat_offsets, own_rows
from ops.gluon.tuned import long_softmax
from ops.toolkit import autotune, spaces


@gluon.jit
def softmax_kernel(
    input,
    output,
    input_strides,
    output_strides,
    shape,
    m,
    n,
    BLOCK_M: gl.constexpr,
    BLOCK_N: gl.constexpr,
):
    rows, cols = own_rows(input, BLOCK_M, BLOCK_N)
    mask = (rows < m) & (cols < n)
    input += flat_offsets(rows, shape, input_strides) + cols * input_strides[-1]
    output += flat_offsets(rows, shape, output_strides) + cols * output_strides[-1]
    x = gl.load(input, mask, other=float("-inf")).to(gl.float32)
    weights = gl.exp(x - gl.max(x, 1)[:, None])
    gl.store(output, weights / gl.sum(weights, 1)[:, None], mask)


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
