import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.operators.rotary_position_embedding import pairs
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import flat_offsets, span


@triton.jit
def rotary_kernel(
    first,
    second,
    sin,
    cos,
    out_first,
    out_second,
    input_strides,
    sin_strides,
    cos_strides,
    output_strides,
    shape,
    m,
    n,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
):
    rows = span(tl.program_id(0) // tl.cdiv(n, BLOCK_N), BLOCK_M)[:, None]
    cols = span(tl.program_id(0) % tl.cdiv(n, BLOCK_N), BLOCK_N)[None, :]
    mask = (rows < m) & (cols < n)
    sine = tl.load(sin + flat_offsets(rows, shape, sin_strides) + cols * sin_strides[-1], mask)
    cosine = tl.load(cos + flat_offsets(rows, shape, cos_strides) + cols * cos_strides[-1], mask)
    source = flat_offsets(rows, shape, input_strides) + cols * input_strides[-1]
    x = tl.load(first + source, mask).to(tl.float32)
    y = tl.load(second + source, mask).to(tl.float32)
    target = flat_offsets(rows, shape, output_strides) + cols * output_strides[-1]
    tl.store(out_first + target, x * cosine - y * sine, mask)
    tl.store(out_second + target, x * sine + y * cosine, mask)


@autotune(spaces.ROTARY)
def launch(
    input: Tensor, sin: Tensor, cos: Tensor, output: Tensor, interleaved: bool, **config: int
) -> None:
    inputs, outputs = pairs(input, interleaved), pairs(output, interleaved)
    shape, n = sin.shape[:-1], sin.shape[-1]
    m = shape.numel()
    grid = (triton.cdiv(m, config["BLOCK_M"]) * triton.cdiv(n, config["BLOCK_N"]),)
    strides = inputs[0].stride(), sin.stride(), cos.stride(), outputs[0].stride()
    rotary_kernel[grid](*inputs, sin, cos, *outputs, *strides, tuple(shape), m, n, **config)
