import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import flat_offsets, span


@triton.jit
def sum_kernel(
    input,
    output,
    input_strides,
    shape,
    m,
    n,
    scale,
    STAGES: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
):
    rows = span(tl.program_id(0), BLOCK_M)[:, None]
    input += flat_offsets(rows, shape, input_strides)
    total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for block in tl.range(tl.cdiv(n, BLOCK_N), num_stages=STAGES):
        cols = span(block, BLOCK_N)[None, :]
        total += tl.load(input + cols * input_strides[-1], (rows < m) & (cols < n), other=0)
    tl.store(output + rows, scale * tl.sum(total, 1)[:, None], rows < m)


@autotune(spaces.SUMS)
def launch(input: Tensor, output: Tensor, scale: float, **config: int) -> None:
    shape, n, m = input.shape[:-1], input.shape[-1], len(output)
    grid = (triton.cdiv(m, config["BLOCK_M"]),)
    sizes = tuple(shape), m, n
    sum_kernel[grid](input, output, input.stride(), *sizes, scale, config["num_stages"], **config)
