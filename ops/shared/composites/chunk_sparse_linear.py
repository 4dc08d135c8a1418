"""`F.linear`, whose weight and bias get a gradient only in the active chunks of rows.

With `sparse_dx`, the input's gradient also flows through those chunks only. The dense products are
PyTorch's on every backend.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from ops.shared.composites import linear
from ops.shared.contract import autocast, indices
from ops.shared.contract.arguments import check_flag
from ops.shared.contract.indices import Chunks
from ops.shared.views.layout import as_rows

AUTOCAST = autocast.lower
PARTS = ("sparse_bwd_dx", "sparse_bwd_dw", "sparse_bwd_dbias")

Parts = Sequence[Callable[..., Tensor]]


def check(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    active_chunks: Chunks,
    chunk_size: int,
    sparse_dx: bool = False,
) -> None:
    linear.check(input, weight, bias)
    indices.check_chunks(active_chunks, chunk_size, len(weight), like=input)
    check_flag("sparse_dx", sparse_dx)


def forward(
    parts: Parts,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    active_chunks: Chunks,
    chunk_size: int,
    sparse_dx: bool = False,
) -> Tensor:
    output = _Linear.apply(
        as_rows(input), weight, bias, active_chunks, chunk_size, sparse_dx, parts
    )
    return output.view(*input.shape[:-1], len(weight))


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        active_chunks: Chunks,
        chunk_size: int,
        sparse_dx: bool,
        parts: Parts,
    ) -> Tensor:
        # The caller may redraw the chunks in place. Autograd notices that of a saved tensor.
        if isinstance(active_chunks, Tensor):
            ctx.save_for_backward(input, weight, active_chunks)
        else:
            ctx.save_for_backward(input, weight)
            ctx.listed = tuple(active_chunks)
        ctx.chunk_size, ctx.sparse_dx, ctx.parts = chunk_size, sparse_dx, parts
        return F.linear(input, weight, bias)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        input, weight, *saved = ctx.saved_tensors
        chunks = saved[0] if saved else ctx.listed, ctx.chunk_size
        sparse_dx, sparse_dw, sparse_dbias = ctx.parts
        dx = dw = dbias = None
        if ctx.needs_input_grad[0]:
            dx = sparse_dx(grad_output, weight, *chunks) if ctx.sparse_dx else grad_output @ weight
        if ctx.needs_input_grad[1]:
            dw = sparse_dw(input, grad_output, *chunks)
        if ctx.needs_input_grad[2]:
            dbias = sparse_dbias(grad_output, *chunks)
        return dx, dw, dbias, None, None, None, None
