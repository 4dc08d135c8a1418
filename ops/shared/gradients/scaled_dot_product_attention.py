"""The kernels compute the scores again, block by block. The mask gets no gradient.

The first kernel makes the query's gradient by an online softmax, as the forward pass makes the
output. That gives it each row's statistics for the second, so the forward pass need store none.
"""

import torch
from torch import Tensor

from ops.shared import Launch
from ops.shared.gradients import Gradients, Parts, Wanted
from ops.shared.gradients.sum_to import sum_to
from ops.shared.machine.precision import dot_precision
from ops.shared.operators.scaled_dot_product_attention import by_key_head, capping, operands

PARTS = ("scaled_dot_product_attention_backward", "sum_to")


def backward(
    parts: Parts,
    wanted: Wanted,
    grad_output: Tensor,
    *,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    output: Tensor,
    is_causal: bool,
    scale: float | None,
    softcap: float | None,
) -> Gradients:
    expanded = parts.scaled_dot_product_attention_backward(
        query, key, value, attn_mask, output, grad_output, is_causal, scale, softcap
    )
    named = zip(("query", "key", "value"), expanded, strict=True)
    return {name: sum_to(parts, grad, wanted[name]) for name, grad in named if name in wanted}


def run(
    launch: Launch,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    output: Tensor,
    grad_output: Tensor,
    is_causal: bool,
    scale: float | None,
    softcap: float | None,
) -> tuple[Tensor, ...]:
    """Keys that the whole batch shares get a gradient for each of it."""
    batched = (tensor.expand(query.shape[0], -1, -1, -1) for tensor in (query, key, value))
    grad_query, grad_key, grad_value = gradients = tuple(map(torch.empty_like, batched))
    if not (output.numel() and key.shape[2]):
        return tuple(gradient.zero_() for gradient in gradients)
    if not query.shape[3]:  # The kernels see one feature of zeros, and need a place for it.
        grad_query, grad_key = (grad.new_empty(*grad.shape[:3], 1) for grad in gradients[:2])
    *tensors, scale = operands(query, key, value, attn_mask, scale)
    launch(
        *tensors,
        *(by_key_head(tensor, key) for tensor in (output, grad_output, grad_query)),
        grad_key,
        grad_value,
        scale,
        is_causal,
        dot_precision(query.dtype),
        *capping(softcap),
    )
    return gradients
