"""Arrangements that several operators use."""


def arrange_elements(*tensors, BLOCK_N):
    for tensor in tensors:
        tensor.shape = tensors[0].shape  # With one set of sizes, an index is unravelled only once.
    return tuple(tensor.flatten().tile((BLOCK_N,)) for tensor in tensors)


def arrange_rows(tensor, BLOCK_M, BLOCK_N):
    """Give each program `BLOCK_M` rows, as a sequence of blocks."""
    rows = tensor.flatten(end_dim=-1).tile((BLOCK_M, BLOCK_N)).tile((1, -1))
    rows.dtype = rows.dtype.squeeze(0)
    return rows


def arrange_tiles(*tensors, BLOCK_M, BLOCK_N):
    """Give each program one tile, with all leading dimensions as rows."""
    return tuple(tensor.flatten(end_dim=-1).tile((BLOCK_M, BLOCK_N)) for tensor in tensors)
