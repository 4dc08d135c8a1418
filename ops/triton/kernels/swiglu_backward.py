import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import flat_offsets, flat_span
from ops.triton.kernels.swiglu import logit


@triton.jit
def swiglu_backward_kernel(
    a,
    b,
    grad_output,
    grad_a,
    grad_b,
    strides,
    shape,
    n,
    activation: tl.constexpr,
    BLOCK_N: tl.constexpr,
):
    index = flat_span(tl.program_id(0), n, BLOCK_N)
    mask = index < n
    x = tl.load(a + flat_offsets(index, shape, strides[0]), mask)
    gate = tl.load(b + flat_offsets(index, shape, strides[1]), mask).to(tl.float32)
    sigmoid = tl.sigmoid(logit(gate, activation))
    grad = tl.load(grad_output + flat_offsets(index, shape, strides[2]), mask) * sigmoid
    tl.store(grad_a + flat_offsets(index, shape, strides[3]), grad * gate, mask)
    slope = 1 if activation == "silu" else 1.5957691216 * (1 + 3 * 0.044715 * gate * gate)
    result = grad * x * (1 + gate * (1 - sigmoid) * slope)
    tl.store(grad_b + flat_offsets(index, shape, strides[4]), result, mask)


@autotune(spaces.ELEMENTWISE)
def launch(a, b, grad_output, grad_a, grad_b, activation="silu", **config: int) -> None:
    tensors, shape = (a, b, grad_output, grad_a, grad_b), a.shape
    grid = (triton.cdiv(shape.numel(), config["BLOCK_N"]),)
    strides = tuple(map(Tensor.stride, tensors))
    swiglu_backward_kernel[grid](
        *tensors, strides, tuple(shape), shape.numel(), activation, **config
    )
