"""While the first programs compute the active rows, the others fill the rest with zeros."""

import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels import sparse_bwd_dw as plain
from ops.ninetoothed.kernels.gathering import arrange_source
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def arrangement(*tensors, **constants):
    input, grad_output, chunks, output, *scalars, listed = plain.arrangement(*tensors, **constants)
    input = input.pad(((0, output.shape[0]), (0, 0)))  # More programs, for the zeros.
    return input, grad_output, chunks, output, *scalars, arrange_source(listed)


def application(input, grad_output, active_chunks, output, chunk_size, precision, listed):
    count, places, cols = listed.source.shape[0], output.offsets(0), output.offsets(1)
    computed = ntl.cdiv(count * chunk_size, output.shape[0]) * output.shape[0]
    if ntl.min(places) < computed:
        plain.application(input, grad_output, active_chunks, output, chunk_size, precision)
    else:
        idle = (places - computed)[:, None]
        for place in range(count):
            chunk = listed.source[ntl.cast(place, ntl.int64)]
            idle = ntl.where(idle // chunk_size == chunk, -1, idle)
        output.source[idle, cols[None, :]] = 0


def accepts(input: Tensor, grad_output: Tensor, active_chunks: Tensor, *_: object) -> bool:
    # Beside a longer product, the zeros cost too little to matter.
    return input.itemsize == 2 and len(active_chunks) <= 16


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
    arguments = input, grad_output, active_chunks, output, chunk_size, precision, active_chunks
    run(arrangement, application, *arguments, repeats=chunk_size, **config)
