import triton
from torch import Tensor
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from ops.gluon.kernels.indexing import flat_offsets, own_elements
from ops.toolkit import autotune, spaces


@gluon.jit
def add_kernel(
    input,
    other,
    output,
    input_strides,
    other_strides,
    output_strides,
    shape,
    n,
    BLOCK_N: gl.constexpr,
):
    index = own_elements(output, n, BLOCK_N)
    mask = index < n
    x = gl.load(input + flat_offsets(index, shape, input_strides), mask)
    y = gl.load(other + flat_offsets(index, shape, other_strides), mask)
    gl.store(output + flat_offsets(index, shape, output_strides), x + y, mask)


@autotune(spaces.ELEMENTWISE)
def launch(input: Tensor, other: Tensor, output: Tensor, **config: int) -> None:
    n = output.numel()
    grid = (triton.cdiv(n, config["BLOCK_N"]),)
    strides = input.stride(), other.stride(), output.stride()
    add_kernel[grid](input, other, output, *strides, tuple(output.shape), n, **config)
