import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.operators.rotary_position_embedding import pairs
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import flat_offsets, flat_span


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
    n,
    BLOCK_N: tl.constexpr,
):
    index = flat_span(tl.program_id(0), n, BLOCK_N)
    mask = index < n
    sine = tl.load(sin + flat_offsets(index, shape, sin_strides), mask)
    cosine = tl.load(cos + flat_offsets(index, shape, cos_strides), mask)
    source = flat_offsets(index, shape, input_strides)
    x = tl.load(first + source, mask).to(tl.float32)
    y = tl.load(second + source, mask).to(tl.float32)
    target = flat_offsets(index, shape, output_strides)
    tl.store(out_first + target, x * cosine - y * sine, mask)
    tl.store(out_second + target, x * sine + y * cosine, mask)


@autotune(spaces.ELEMENTWISE)
def launch(
    input: Tensor, sin: Tensor, cos: Tensor, output: Tensor, interleaved: bool, **config: int
) -> None:
    inputs, outputs = pairs(input, interleaved), pairs(output, interleaved)
    n = sin.numel()
    grid = (triton.cdiv(n, config["BLOCK_N"]),)
    strides = inputs[0].stride(), sin.stride(), cos.stride(), outputs[0].stride()
    rotary_kernel[grid](*inputs, sin, cos, *outputs, *strides, tuple(sin.shape), n, **config)
