"""Ragged descriptors, which end where a group does. A tensor that has none is read by pointers."""

import triton
import triton.language as tl
from torch import Tensor
from triton.tools.ragged_tma import create_ragged_descriptor, load_ragged, to_ragged_indices
from triton.tools.tensor_descriptor import TensorDescriptor

from ops.triton.kernels.experts import load_rows


def describe_rows(tensor: Tensor, wanted: int, *block: int) -> TensorDescriptor | None:
    return create_ragged_descriptor(tensor, block) if wanted else None


@triton.jit
def load_group(
    tensor, descriptor, strides, rows, top, end, left, height, width, SIZE: tl.constexpr
):
    if descriptor is None:
        tile = load_rows(tensor, strides, rows, left + tl.arange(0, SIZE), height, width)
    else:
        tile = load_ragged(descriptor, tl.cast(top, tl.int32), (end - top).to(tl.int32), [0, left])
    return tile


@triton.jit
def store_group(descriptor, top, end, left, tile):
    # Triton's own `store_ragged` fails under its interpreter.
    outer, inner, row = to_ragged_indices(top.to(tl.int32), (end - top).to(tl.int32), 0)
    descriptor.store([outer, inner, row, left], tile[None, None])
