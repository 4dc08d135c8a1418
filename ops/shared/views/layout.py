"""Views that bring tensors into the shapes that kernels take."""

import math

import torch
from torch import Tensor

from ops.shared import Launch


def coalesce(*tensors: Tensor, keep: int = 0) -> list[Tensor]:
    """View equally shaped tensors with their leading dimensions merged, as far as all allow.

    The last `keep` dimensions stay as they are, and at least one other precedes them.
    """
    shape = tensors[0].shape
    leading = len(shape) - keep
    if all(map(Tensor.is_contiguous, tensors)):
        rows = (math.prod(shape[:leading]), *shape[leading:])
        return [tensor if shape == rows else tensor.view(rows) for tensor in tensors]
    strides = [tensor.stride() for tensor in tensors]
    merged: list[int] = []
    previous = 0
    for dim in range(leading):
        if shape[dim] == 1:
            continue
        if merged and all(stride[previous] == stride[dim] * shape[dim] for stride in strides):
            merged[-1] *= shape[dim]
        else:
            merged.append(shape[dim])
        previous = dim
    return [tensor.view(*(merged or [1]), *shape[leading:]) for tensor in tensors]


def as_rows(tensor: Tensor) -> Tensor:
    """A matrix with all leading dimensions as its rows. It is a copy if no view can say that."""
    *leading, width = tensor.shape
    return tensor.reshape(math.prod(leading), width)  # -1 fails on no elements.


def rows_along(dim: int, *tensors: Tensor) -> list[Tensor]:
    """Views with `dim` last, and the others merged."""
    return coalesce(*(torch.atleast_1d(tensor).movedim(dim, -1) for tensor in tensors), keep=1)


def elementwise(
    launch: Launch, *inputs: Tensor, count: int = 1, scalars: tuple[object, ...] = ()
) -> tuple[Tensor, ...]:
    """Allocate `count` results, and call `launch` with views of all, and then `scalars`."""
    if any(input.shape != inputs[0].shape for input in inputs):
        inputs = torch.broadcast_tensors(*inputs)
    outputs = tuple(map(torch.empty_like, inputs[:1] * count))
    if not outputs[0].numel():
        return outputs
    tensors = [*inputs, *outputs]
    if not outputs[0].is_contiguous():
        memory_order = sorted(range(outputs[0].ndim), key=outputs[0].stride, reverse=True)
        tensors = [tensor.permute(memory_order) for tensor in tensors]
    views = coalesce(*tensors)
    # Only a multiple of 16 gets wide loads, which on a large tensor is worth a second launch.
    if views[0].ndim == 1 and views[0].numel() > 2**23 and (tail := views[0].numel() % 16):
        launch(*(view[-tail:] for view in views), *scalars)
        views = [view[:-tail] for view in views]
    launch(*views, *scalars)
    return outputs


def nonempty(tensor: Tensor, dim: int) -> Tensor:
    """Stand one zero in for an empty `dim`: a sum over it is the same, and no kernel need know."""
    if tensor.shape[dim]:
        return tensor
    shape = list(tensor.shape)
    shape[dim] = 1
    return tensor.new_zeros(()).expand(shape)


def overlaps_itself(tensor: Tensor) -> bool:
    """Whether it is expanded, so that several of its elements are one in memory."""
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    return tensor.numel() > 0 and any(size > 1 and stride == 0 for size, stride in steps)


def fits_int32(*arguments: object) -> bool:
    """Whether 32 bits hold every index and offset of the tensors among `arguments`."""
    # Half the range, because a block's masked lanes reach past the end.
    return all(_extent(tensor) < 2**30 for tensor in arguments if isinstance(tensor, Tensor))


def _extent(tensor: Tensor) -> int:
    if tensor.is_contiguous():
        return tensor.numel()
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    return max(tensor.numel(), sum((size - 1) * stride for size, stride in steps))
