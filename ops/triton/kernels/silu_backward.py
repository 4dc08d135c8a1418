import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import flat_offsets, flat_span


@triton.jit
def silu_backward_kernel(input, grad_output, grad_input, strides, shape, n, BLOCK_N: tl.constexpr):
    index = flat_span(tl.program_id(0), n, BLOCK_N)
    mask = index < n
    x = tl.load(input + flat_offsets(index, shape, strides[0]), mask).to(tl.float32)
    grad = tl.load(grad_output + flat_offsets(index, shape, strides[1]), mask)
    sigmoid = tl.sigmoid(x)
    result = grad * sigmoid * (1 + x * (1 - sigmoid))
    tl.store(grad_input + flat_offsets(index, shape, strides[2]), result, mask)


@autotune(spaces.ELEMENTWISE)
def launch(*tensors: Tensor, **config: int) -> None:
    shape = tensors[0].shape
    grid = (triton.cdiv(shape.numel(), config["BLOCK_N"]),)
    strides = tuple(map(Tensor.stride, tensors))
    silu_backward_kernel[grid](*tensors, strides, tuple(shape), shape.numel(), **config)
