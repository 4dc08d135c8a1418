import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import flat_offsets, flat_span


@triton.jit
def swiglu_backward_kernel(
    a, b, grad_output, grad_a, grad_b, strides, shape, n, BLOCK_N: tl.constexpr
):
    index = flat_span(tl.program_id(0), n, BLOCK_N)
    mask = index < n
    x = tl.load(a + flat_offsets(index, shape, strides[0]), mask)
    gate = tl.load(b + flat_offsets(index, shape, strides[1]), mask).to(tl.float32)
    sigmoid = tl.sigmoid(gate)
    grad = tl.load(grad_output + flat_offsets(index, shape, strides[2]), mask) * sigmoid
    tl.store(grad_a + flat_offsets(index, shape, strides[3]), grad * gate, mask)
    result = grad * x * (1 + gate * (1 - sigmoid))
    tl.store(grad_b + flat_offsets(index, shape, strides[4]), result, mask)


@autotune(spaces.ELEMENTWISE)
def launch(*tensors: Tensor, **config: int) -> None:
    shape = tensors[0].shape
    grid = (triton.cdiv(shape.numel(), config["BLOCK_N"]),)
    strides = tuple(map(Tensor.stride, tensors))
    swiglu_backward_kernel[grid](*tensors, strides, tuple(shape), shape.numel(), **config)
