"""Where chunks hold whole blocks, the dense product only has to look each block's number up."""

import math

import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels import mm
from ops.ninetoothed.kernels.gathering import arrange_index, arrange_source, first_mentions
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def arrangement(grad_output, weight, output, chunks, listed, steps, CHUNKS, **blocks):
    *matrices, _ = mm.arrangement(grad_output, weight, output, None, **blocks)
    chunks = arrange_index(chunks, CHUNKS).unsqueeze(0).expand(matrices[2].shape)
    return *matrices, chunks, arrange_source(listed), steps


def application(grad_output, weight, output, chunks, listed, steps):
    places = ntl.arange(0, chunks.shape[0])
    distinct = first_mentions(chunks, places, listed)
    firsts = ntl.minimum(ntl.maximum(distinct, -1), weight.shape[0]).to(ntl.int32) * steps
    accumulator = ntl.zeros(output.shape, ntl.float32)
    for step in range(listed.source.shape[0] * steps):
        block = ntl.sum(ntl.where(places == step // steps, firsts, 0)) + step % steps
        accumulator = ntl.dot(grad_output[block], weight[block], accumulator)
    output = accumulator


def accepts(
    grad_output: Tensor, weight: Tensor, active_chunks: Tensor, output: Tensor, size: int, _: str
) -> bool:
    return spaces.has_whole_blocks(weight, active_chunks, output, size)


@autotune(spaces.WHOLE_CHUNKS)
def launch(
    grad_output: Tensor,
    weight: Tensor,
    active_chunks: Tensor,
    output: Tensor,
    chunk_size: int,
    _: str,
    **config: int,
) -> None:
    config["BLOCK_K"] = inner = math.gcd(config["BLOCK_K"], chunk_size)
    config["CHUNKS"] = 1 << (len(active_chunks) - 1).bit_length()
    arguments = grad_output, weight, output, active_chunks, active_chunks, chunk_size // inner
    run(arrangement, application, *arguments, static=range(0, 2**31, 128), **config)
