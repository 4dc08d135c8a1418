import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import flat_offsets, flat_span

TAKES = ("activation",)


@triton.jit
def logit(gate, activation: tl.constexpr):
    """An activation is `gate * sigmoid(logit)`, since `1 + tanh(u)` is `2 * sigmoid(2 * u)`."""
    return gate if activation == "silu" else 1.5957691216 * gate * (1 + 0.044715 * gate * gate)


@triton.jit
def swiglu_kernel(
    a,
    b,
    output,
    a_strides,
    b_strides,
    output_strides,
    shape,
    n,
    activation: tl.constexpr,
    BLOCK_N: tl.constexpr,
):
    index = flat_span(tl.program_id(0), n, BLOCK_N)
    mask = index < n
    x = tl.load(a + flat_offsets(index, shape, a_strides), mask)
    gate = tl.load(b + flat_offsets(index, shape, b_strides), mask).to(tl.float32)
    output += flat_offsets(index, shape, output_strides)
    tl.store(output, x * gate * tl.sigmoid(logit(gate, activation)), mask)


@autotune(spaces.ELEMENTWISE)
def launch(a: Tensor, b: Tensor, output: Tensor, activation: str = "silu", **config: int) -> None:
    n = output.numel()
    grid = (triton.cdiv(n, config["BLOCK_N"]),)
    strides = a.stride(), b.stride(), output.stride()
    swiglu_kernel[grid](a, b, output, *strides, tuple(output.shape), n, activation, **config)
