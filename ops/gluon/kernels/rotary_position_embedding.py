import triton
from torch import Tensor
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from ops.gluon.kernels.indexing import flat_offsets, own_elements
from ops.toolkit import autotune, pairs, spaces


@gluon.jit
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
    INTERLEAVED: gl.constexpr,
    BLOCK_N: gl.constexpr,
):
    # Strided elements load one at a time, and a thread's run of them would only part the lanes.
    index = own_elements(first, n, BLOCK_N, 1 if INTERLEAVED else 8)
    mask = index < n
    sine = gl.load(sin + flat_offsets(index, shape, sin_strides), mask)
    cosine = gl.load(cos + flat_offsets(index, shape, cos_strides), mask)
    source = flat_offsets(index, shape, input_strides)
    x = gl.load(first + source, mask).to(gl.float32)
    y = gl.load(second + source, mask).to(gl.float32)
    target = flat_offsets(index, shape, output_strides)
    gl.store(out_first + target, x * cosine - y * sine, mask)
    gl.store(out_second + target, x * sine + y * cosine, mask)


@autotune(spaces.ELEMENTWISE)
def launch(
    input: Tensor, sin: Tensor, cos: Tensor, output: Tensor, interleaved: bool, **config: int
) -> None:
    inputs, outputs = pairs(input, interleaved), pairs(output, interleaved)
    n = sin.numel()
    grid = (triton.cdiv(n, config["BLOCK_N"]),)
    strides = inputs[0].stride(), sin.stride(), cos.stride(), outputs[0].stride()
    tensors = *inputs, sin, cos, *outputs
    rotary_kernel[grid](*tensors, *strides, tuple(sin.shape), n, interleaved, **config)
