"""Copies into a layout that a tuned path reads faster."""

import helion.language as hl
from torch import Tensor

from ops.helion.runtime import batches, run
from ops.toolkit import autotune, spaces


def copy_kernel(input, output):
    b, m, n = output.shape
    for cols, rows, batch in hl.tile([n, m, b], block_size=[None, None, 1]):
        present = (cols.index < input.size(2))[None, :]
        output[batch.begin, rows, cols] = hl.load(input, [batch.begin, rows, cols], present)


@autotune(spaces.COPY)
def copy(input: Tensor, output: Tensor, **config: int) -> None:
    """The rows of `output` may be longer, and then end in zeros."""
    for tensors in batches(input, output):
        run(copy_kernel, *tensors, blocks="NM", **config)
