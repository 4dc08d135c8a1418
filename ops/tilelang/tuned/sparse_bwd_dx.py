"""Where chunks hold whole steps, the persistent product only has to look each step's start up."""

import math

import tilelang.language as T
from torch import Tensor

from ops.tilelang.kernels.gathering import first_mention
from ops.tilelang.kernels.product import describable
from ops.tilelang.runtime import jit
from ops.tilelang.spaces import sparse
from ops.tilelang.tuned import pipeline
from ops.tilelang.tuned.persistent import Schedule, multiply_tiles
from ops.toolkit import autotune, spaces

_MOST_CHUNKS = 256  # A block has at least as many threads.


@jit(grad_output="b m k", weight="b k n", active_chunks="count", output="b m n")
def sparse_bwd_dx(
    grad_output: T.Tensor,
    weight: T.Tensor,
    active_chunks: T.Tensor,
    output: T.Tensor,
    chunk_size: int,
    blocks: T.int32,
    plan: Schedule,
) -> None:
    T.annotate_pass_configs(pipeline.OWN_BARRIERS)
    (count,), inner = active_chunks.shape, plan.BLOCK_K
    per_chunk = chunk_size // inner
    with T.Kernel(blocks, threads=plan.threads):
        starts, place = T.alloc_shared(_MOST_CHUNKS, T.int32), T.get_thread_binding()
        if place < count:
            chunks = T.ceildiv(weight.shape[1], chunk_size)
            starts[place] = first_mention(active_chunks, place, chunks) * chunk_size
        T.sync_threads()
        factors = grad_output, weight, (False, False)
        terms = count * per_chunk, lambda step: starts[step // per_chunk] + step % per_chunk * inner
        multiply_tiles(*factors, output, *terms, (None, 0.0, 1.0), blocks, plan)


def accepts(
    grad_output: Tensor, weight: Tensor, active_chunks: Tensor, output: Tensor, size: int, _: str
) -> bool:
    whole = spaces.has_whole_blocks(weight, active_chunks, output, size)
    return whole and pipeline.on_hopper(output) and describable(grad_output, weight, output)


@autotune(sparse.WHOLE_CHUNKS)
def launch(
    grad_output: Tensor,
    weight: Tensor,
    active_chunks: Tensor,
    output: Tensor,
    chunk_size: int,
    _: str,
    **config: int,
) -> None:
    plan = Schedule(**config | {"BLOCK_K": math.gcd(config["BLOCK_K"], chunk_size)})
    tensors = grad_output[None], weight[None], active_chunks, output[None]
    sparse_bwd_dx(*tensors, chunk_size, plan.blocks(output, 1, *output.shape), plan)
