import triton
from torch import Tensor
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from ops.gluon.kernels.indexing import flat_offsets, own_elements
from ops.toolkit import autotune, spaces


@gluon.jit
def silu_kernel(input, output, input_strides, output_strides, shape, n, BLOCK_N: gl.constexpr):
    index = own_elements(output, n, BLOCK_N)
    mask = index < n
    x = gl.load(input + flat_offsets(index, shape, input_strides), mask).to(gl.float32)
    gl.store(output + flat_offsets(index, shape, output_strides), x / (1 + gl.exp(-x)), mask)


@autotune(spaces.ELEMENTWISE)
def launch(input: Tensor, output: Tensor, **config: int) -> None:
    n = output.numel()
    grid = (triton.cdiv(n, config["BLOCK_N"]),)
    strides = input.stride(), output.stride()
    silu_kernel[grid](input, output, *strides, tuple(output.shape), n, **config)
