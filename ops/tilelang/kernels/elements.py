"""For kernels that give each block a run of the elements of tensors with any rank and strides."""

import math

import tilelang.language as T

from ops.tilelang.kernels.indexing import unravel


def blocks(tensor: T.Tensor, BLOCK_N: int) -> T.int32:
    return T.ceildiv(math.prod(tensor.shape), BLOCK_N)


@T.macro
def load(tensor, block, BLOCK_N):
    """All of a thread's loads start before it uses the first."""
    tile = T.alloc_fragment((BLOCK_N,), tensor.dtype)
    for i in T.Parallel(BLOCK_N):
        tile[i] = tensor[unravel(block * BLOCK_N + i, tensor.shape)]
    return tile
