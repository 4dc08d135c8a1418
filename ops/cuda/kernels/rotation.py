from collections.abc import Sequence

from torch import Tensor

from ops.cuda.runtime import vector_width


def pair_layout(pairs: Sequence[Tensor], *tables: Tensor | None) -> tuple[int, bool]:
    """How many of (..., D/2, 2) move at once, and whether they then move interleaved."""
    if all(tensor.stride()[-2:] == (2, 1) for tensor in pairs):
        features = vector_width(*(tensor.flatten(-2) for tensor in pairs))
        widths = (vector_width(table) for table in tables if table is not None)
        return min([max(features // 2, 1), *widths]), features > 1
    return vector_width(*(tensor.mT for tensor in pairs), *tables), False
