import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import flat_offsets, flat_span


@triton.jit
def swiglu_kernel(
    a, b, output, a_strides, b_strides, output_strides, shape, n, BLOCK_N: tl.constexpr
):
    index = flat_span(tl.program_id(0), n, BLOCK_N)
    mask = index < n
    x = tl.load(a + flat_offsets(index, shape, a_strides), mask)
    gate = tl.load(b + flat_offsets(index, shape, b_strides), mask).to(tl.float32)
    tl.store(output + flat_offsets(index, shape, output_strides), x * gate * tl.sigmoid(gate), mask)


@autotune(spaces.ELEMENTWISE)
def launch(a: Tensor, b: Tensor, output: Tensor, **config: int) -> None:
    n = output.numel()
    grid = (triton.cdiv(n, config["BLOCK_N"]),)
    strides = a.stride(), b.stride(), output.stride()
    swiglu_kernel[grid](a, b, output, *strides, tuple(output.shape), n, **config)
