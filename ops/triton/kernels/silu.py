import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import flat_offsets, flat_span


@triton.jit
def silu_kernel(input, output, input_strides, output_strides, shape, n, BLOCK_N: tl.constexpr):
    index = flat_span(tl.program_id(0), n, BLOCK_N)
    mask = index < n
    x = tl.load(input + flat_offsets(index, shape, input_strides), mask).to(tl.float32)
    tl.store(output + flat_offsets(index, shape, output_strides), x * tl.sigmoid(x), mask)


@autotune(spaces.ELEMENTWISE)
def launch(input: Tensor, output: Tensor, **config: int) -> None:
    n = output.numel()
    grid = (triton.cdiv(n, config["BLOCK_N"]),)
    strides = input.stride(), output.stride()
    silu_kernel[grid](input, output, *strides, tuple(output.shape), n, **config)
