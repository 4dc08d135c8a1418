"""For kernels that give each block some rows of tensors with any rank and any strides."""

import math

import tilelang.language as T

from ops.tilelang.kernels.indexing import unravel


def blocks(tensor: T.Tensor, BLOCK_M: int) -> T.int32:
    return T.ceildiv(math.prod(tensor.shape[:-1]), BLOCK_M)


@T.macro
def load(tensor, row, col, BLOCK_M, BLOCK_N):
    """In the tensor's own dtype. A cast beside a guarded load would make the next one wait."""
    tile = T.alloc_fragment((BLOCK_M, BLOCK_N), tensor.dtype)
    for i, j in T.Parallel(BLOCK_M, BLOCK_N):
        tile[i, j] = tensor[*unravel(row + i, tensor.shape[:-1]), col + j]
    return tile


@T.macro
def store(tile, tensor, row, col):
    for i, j in T.Parallel(*tile.shape):
        tensor[*unravel(row + i, tensor.shape[:-1]), col + j] = tile[i, j]
