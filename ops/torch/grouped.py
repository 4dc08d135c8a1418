"""The product of sorted rows with their experts' weights, in the ways that PyTorch has."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ops.shared.contract.arguments import DTYPES
from ops.shared.machine.hardware import capability

Product = Callable[[Tensor, Tensor, Tensor], Tensor]

_MOST_GROUPS = 1023  # Of the CUDA kernel.


def product(rows: Tensor, weight: Tensor, group_sizes: Tensor) -> Tensor:
    """PyTorch's own grouped product where that runs, and otherwise the loop."""
    rows = rows.contiguous()
    runs = _grouped_mm_runs(rows, weight)
    if _in_a_capture(rows) and not (runs and _grouped_mm_never_waits(rows)):
        return without_waiting(rows, weight, group_sizes)
    if not runs:
        return loop(rows, weight, group_sizes)
    output = F.grouped_mm(rows, weight.mT, offs=group_sizes.cumsum(0, dtype=torch.int32))
    return _RowMajorGradient.apply(output) if output.requires_grad else output


def loop(rows: Tensor, weight: Tensor, group_sizes: Tensor) -> Tensor:
    if not weight.shape[0]:
        return rows @ weight.sum(0).T
    sizes = group_sizes[:-1].tolist()
    sizes.append(rows.shape[0] - sum(sizes))  # So that a compiler sees what they add up to.
    # `weight[e]` would fill a gradient of the whole weight's size for each expert.
    groups = zip(rows.split(sizes), weight.unbind(), strict=True)
    return torch.cat([F.linear(group, matrix) for group, matrix in groups])


def without_waiting(rows: Tensor, weight: Tensor, group_sizes: Tensor) -> Tensor:
    """For a CUDA graph, where the host cannot read the sizes. It does more work than the others."""
    count, n, k = weight.shape
    if not (rows.numel() and weight.numel()):
        return rows @ weight.sum(0).T
    places = torch.arange(len(rows), device=rows.device)
    experts = torch.searchsorted(group_sizes.cumsum(0), places, right=True).clamp(max=count - 1)
    if 3 * len(rows) < count:  # A copy of a row's matrix is read, written and read again.
        return (rows[:, None] @ weight[experts].mT)[:, 0]
    # Every expert for every row, in pieces whose results are no larger than the weights.
    pieces = [
        F.linear(piece, weight.flatten(0, 1)).view(-1, count, n)[places[: len(piece)], chosen]
        for piece, chosen in zip(rows.split(k), experts.split(k), strict=True)
    ]
    return torch.cat(pieces)


def _in_a_capture(rows: Tensor) -> bool:
    eager = rows.is_cuda and not torch.compiler.is_compiling()
    return eager and torch.cuda.is_current_stream_capturing()


def _grouped_mm_never_waits(rows: Tensor) -> bool:
    return rows.dtype == torch.bfloat16 and capability(rows.device)[0] in (9, 10)


def _grouped_mm_runs(rows: Tensor, weight: Tensor) -> bool:
    compiling = torch.compiler.is_compiling()
    experts, n, k = weight.shape
    return (
        rows.dtype in ((torch.bfloat16,) if compiling else DTYPES)
        and (rows.is_cpu or (rows.is_cuda and (compiling or capability(rows.device) >= (8, 0))))
        and min(rows.numel(), weight.numel()) > 0
        and experts <= _MOST_GROUPS
        and (weight.is_contiguous() or weight.mT.is_contiguous())
        and n * rows.itemsize % 16 == k * rows.itemsize % 16 == 0
        and (compiling or rows.data_ptr() % 16 == weight.data_ptr() % 16 == 0)
    )


class _RowMajorGradient(torch.autograd.Function):
    """`grouped_mm`'s backward refuses a sum's gradient, and halts the GPU on a column-major one."""

    @staticmethod
    def forward(ctx: Any, output: Tensor) -> Tensor:
        ctx.mark_dirty(output)  # A view would refuse a later change in place.
        return output

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        # Inductor disregards `contiguous`, and would fold dW's transposition into a gather.
        return grad.contiguous().as_strided(grad.shape, (grad.shape[1], 1))
