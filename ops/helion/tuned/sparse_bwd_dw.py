"""While the first programs compute the active rows, the others fill the rest with zeros."""

import helion.language as hl
import torch
from torch import Tensor

from ops.helion.runtime import run
from ops.toolkit import autotune, spaces


def sparse_bwd_dw_kernel(input, grad_output, active_chunks, output, chunk_size: hl.constexpr):
    m, n = output.shape
    active = active_chunks.size(0) * chunk_size
    # One loop for both, since Helion refuses two that write one tensor.
    for places, cols in hl.tile([active + m, n]):
        if places.begin < active:
            listed = places.index < active
            chunks = hl.load(active_chunks, [places.index // chunk_size], listed).long()
            rows = chunks * chunk_size + places.index % chunk_size
            inside = listed & (chunks >= 0) & (chunks < m) & (rows < m)
            accumulator = hl.zeros([places, cols], dtype=torch.float32)
            for inner in hl.tile(input.size(0)):
                left = hl.load(grad_output, [inner, rows], inside[None, :]).T
                accumulator = hl.dot(left, input[inner, cols], accumulator)
            hl.store(output, [rows, cols], accumulator, inside[:, None])
        if places.end > active:
            others = places.index - active
            idle = others >= 0
            own = (others // chunk_size).long()  # A scalar takes the type of the tile beside it.
            for place in hl.grid(active_chunks.size(0)):
                idle = idle & (own != active_chunks[place])
            zeros = hl.zeros([places, cols], dtype=output.dtype)
            hl.store(output, [others, cols], zeros, idle[:, None])


def accepts(
    input: Tensor, grad_output: Tensor, active_chunks: Tensor, output: Tensor, *_: object
) -> bool:
    # Beside a longer product, the zeros cost too little to matter.
    return input.itemsize == 2 and len(active_chunks) <= 16 and min(output.shape) > 1


@autotune(spaces.SPARSE_DW)
def launch(
    input: Tensor,
    grad_output: Tensor,
    active_chunks: Tensor,
    output: Tensor,
    chunk_size: int,
    precision: str,
    **config: int,
) -> None:
    arguments = input, grad_output, active_chunks, output, chunk_size
    run(sparse_bwd_dw_kernel, *arguments, blocks="MNK", precision=precision, static=False, **config)
