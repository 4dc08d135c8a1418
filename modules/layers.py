"""Forward passes on a backend. Each reads its weights from the stock module that it replaces."""

from typing import Any

from torch import Tensor
from transformers.cache_utils import Cache

from modules.experts import mix, route
from ops import Backend
from ops.shared.views.layout import as_rows


def linear(backend: Backend, module: Any, input: Tensor) -> Tensor:
    return backend.linear(input, module.weight, module.bias)


def unbiased_linear(backend: Backend, module: Any, input: Tensor) -> Tensor:
    """For a backend that has `mm`, but no `addmm` and so no `linear`."""
    output = backend.mm(as_rows(input), module.weight.T)
    return output.view(*input.shape[:-1], len(module.weight))


def transposed_linear(backend: Backend, module: Any, x: Tensor) -> Tensor:
    """GPT-2's `Conv1D`, whose weight is (inputs, outputs)."""
    return backend.linear(x, module.weight.T, module.bias)


def rms_norm(backend: Backend, module: Any, hidden_states: Tensor) -> Tensor:
    return backend.rms_norm(hidden_states, module.weight, module.variance_epsilon)


def gated_mlp(backend: Backend, module: Any, x: Tensor) -> Tensor:
    return module.down_proj(backend.swiglu(module.up_proj(x), module.gate_proj(x)))


def router(backend: Backend, module: Any, hidden_states: Tensor) -> tuple[Tensor, ...]:
    logits = backend.linear(as_rows(hidden_states), module.weight)
    return logits, *route(backend, logits, module.top_k, "softmax", module.norm_topk_prob)


def experts(
    backend: Backend, module: Any, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor
) -> Tensor:
    weights = module.gate_up_proj, module.down_proj
    return mix(backend, hidden_states, *weights, top_k_weights, top_k_index)


def attention(
    backend: Backend,
    module: Any,
    hidden_states: Tensor,
    position_embeddings: tuple[Tensor, Tensor],
    attention_mask: Tensor | None = None,
    **kwargs: Any,
) -> tuple[Tensor, None]:
    if kwargs.get("output_attentions"):
        raise ValueError("output_attentions needs the scores, which fused attention never stores")
    if module.training and module.attention_dropout:
        raise ValueError("attention_dropout has no kernel; call eval(), or set it to 0")

    query, key, value = (
        projection(hidden_states).unflatten(-1, (-1, module.head_dim))  # [B, S, H, D]
        for projection in (module.q_proj, module.k_proj, module.v_proj)
    )
    if hasattr(module, "q_norm"):
        query, key = module.q_norm(query), module.k_norm(key)
    # transformers repeats each table for the two halves of a head.
    cos, sin = (table[..., : module.head_dim // 2] for table in position_embeddings)
    query = backend.rotary_position_embedding(query, sin, cos, interleaved=False)
    key = backend.rotary_position_embedding(key, sin, cos, interleaved=False)

    query, key, value = (tensor.transpose(1, 2) for tensor in (query, key, value))  # [B, H, S, D]
    # Found by its type, because its name differs between releases of transformers.
    if caches := [argument for argument in kwargs.values() if isinstance(argument, Cache)]:
        key, value = caches[0].update(key, value, module.layer_idx)

    # The mask holds padding, sliding windows and the cache's offset. transformers leaves it out
    # only where top-left causal attention is the same, or where one query sees every key.
    causal = kwargs.get("is_causal") is not False and attention_mask is None and query.shape[2] > 1
    output = backend.scaled_dot_product_attention(
        query, key, value, attention_mask, is_causal=causal, scale=module.scaling, enable_gqa=True
    )
    return module.o_proj(output.transpose(1, 2).flatten(2)), None
