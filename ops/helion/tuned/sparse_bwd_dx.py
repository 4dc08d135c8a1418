"""Where chunks hold whole blocks, the dense product only has to look each block's start up."""

import math

import helion.language as hl
import torch
from torch import Tensor

from ops.helion.kernels.sparse_bwd_dx import without_repeats
from ops.helion.runtime import run
from ops.toolkit import autotune, spaces


def sparse_bwd_dx_kernel(grad_output, weight, active_chunks, output, chunk_size: hl.constexpr):
    k, block = weight.size(0), hl.register_block_size(16, chunk_size)
    for rows, cols in hl.tile(output.shape):
        accumulator = hl.zeros([rows, cols], dtype=torch.float32)
        for places in hl.tile(active_chunks.size(0) * chunk_size, block_size=block):
            chunk = active_chunks[places.begin // chunk_size].clamp(-1, k).int()
            inner = chunk * chunk_size + places.index % chunk_size
            inside = (chunk >= 0) & (inner < k)
            left = hl.load(grad_output, [rows, inner], inside[None, :])
            right = hl.load(weight, [inner, cols], inside[:, None])
            accumulator = hl.dot(left, right, accumulator)
        output[rows, cols] = accumulator


def accepts(
    grad_output: Tensor, weight: Tensor, active_chunks: Tensor, output: Tensor, size: int, _: str
) -> bool:
    return spaces.has_whole_blocks(weight, active_chunks, output, size) and len(weight) > 1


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
    config["BLOCK_K"] = math.gcd(config["BLOCK_K"], chunk_size)
    arguments = grad_output, weight, without_repeats(active_chunks), output, chunk_size
    run(sparse_bwd_dx_kernel, *arguments, blocks="KMN", **config)
