"""One or two rows by a weight. Many small programs stream it, with no tensor cores and no split."""

import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.runtime import EVERY_SIZE, run
from ops.shared import spaces
from ops.shared.machine.internals import overlapping
from ops.shared.tuning import autotune


def arrangement(output, input, weight, addend, *scalars, BLOCK_M, BLOCK_N, BLOCK_K):
    output = output.tile((BLOCK_M, BLOCK_N))
    input = input.unsqueeze(1).tile((BLOCK_M, 1, BLOCK_K)).tile((1, 1, -1))
    weight = weight.unsqueeze(0).tile((1, BLOCK_N, BLOCK_K)).tile((1, 1, -1))
    for blocks in input, weight:
        blocks.dtype = blocks.dtype.squeeze((0, 1))
    if addend.ndim:
        addend = addend.tile((BLOCK_M, BLOCK_N))
    return output, input.expand((-1, weight.shape[1], -1)), weight, addend, *scalars


def terms(x, weights):
    products = x.to(ntl.float32) * weights.to(ntl.float32)
    # A thread adds up its own eight at once, which leaves registers for more programs.
    return ntl.sum(products.reshape(x.shape[0], weights.shape[1], x.shape[2] // 8, 8), 3)


def application(output, input, weight, addend, beta, alpha, has_addend, overlap, stages):
    # Only a pointer takes an eviction policy, which keeps the weights from flushing the L2 cache.
    cols = ntl.minimum(output.offsets(1), weight.source.shape[0] - 1).to(ntl.int64)
    inner, k = ntl.arange(0, weight.dtype.shape[2])[None, None, :], weight.source.shape[1]
    pointers = weight.source.data_ptr() + cols[None, :, None] * weight.source.stride(0) + inner
    # The masks of the input's tiles would keep the loop from being unrolled.
    rows, step = ntl.arange(0, output.shape[0])[:, None, None], input.source.stride(1)
    inputs = input.source.data_ptr() + rows * input.source.stride(0)
    present = rows < input.source.shape[0]

    # The first weights arrive while the kernel before this one still computes the input.
    first = ntl.load(pointers, inner < k, 0, eviction_policy="evict_first")
    if overlap:
        ntl.extra.cuda.gdc_wait()
    sums = ntl.zeros((output.shape[0], output.shape[1], weight.dtype.shape[2] // 8), ntl.float32)
    for block in ntl.range(1, weight.shape[0], num_stages=stages):
        start = block * weight.dtype.shape[2]
        weights = ntl.load(pointers + start, start + inner < k, 0, eviction_policy="evict_first")
        x = ntl.load(inputs + (start + inner) * step, present & (start + inner < k), 0)
        more = terms(x, weights)
        sums += more
    first_x = ntl.load(inputs + inner * step, present & (inner < k), 0)
    first_terms = terms(first_x, first)

    result = alpha * ntl.sum(sums + first_terms, 2)
    if has_addend:
        result += beta * ntl.cast(addend, ntl.float32)
    output = result


@autotune(spaces.VECTOR)
def multiply(
    input: Tensor,
    mat2: Tensor,
    output: Tensor,
    addend: Tensor | None,
    beta: float,
    alpha: float,
    **config: int,
) -> None:
    scalars = beta, alpha, addend is not None, overlapping(), config["num_stages"]
    run(
        arrangement,
        application,
        output,
        input,
        mat2.T,
        addend,
        *scalars,
        static=EVERY_SIZE,
        **config,
    )
