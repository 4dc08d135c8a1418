"""Forward passes on a backend. Each reads its settings from the stock module at every call."""

from typing import Any

import torch
from torch import Tensor

from modules.backends import Options
from modules.experts import mix, route
from modules.families import family_of
from modules.stock import activation_of
from ops import Backend
from ops.shared.machine.internals import attention_implementation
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


def norm_options(module: Any) -> Options:
    return {"unit_offset": True} if family_of(module).unit_offset else {}


def rms_norm(backend: Backend, module: Any, *args: Tensor, **kwargs: Tensor) -> Tensor:
    (x,) = *args, *kwargs.values()  # The families name it differently.
    family, weight, options = family_of(module), module.weight, norm_options(module)
    eps = getattr(module, family.eps)
    if x.dtype == weight.dtype:
        return backend.rms_norm(x, weight, eps, **options)
    dtype = x.dtype if family.norm_keeps_dtype else torch.promote_types(x.dtype, weight.dtype)
    return backend.rms_norm(x.float(), weight.float(), eps, **options).to(dtype)


def gate_options(module: Any) -> Options:
    activation = activation_of(getattr(module, family_of(module).activation))
    return {} if activation == "silu" else {"activation": activation}


def gated_mlp(backend: Backend, module: Any, *args: Tensor, **kwargs: Tensor) -> Tensor:
    (x,) = *args, *kwargs.values()
    if family_of(module).fused:
        gate, up = module.gate_up_proj(x).chunk(2, dim=-1)
    else:
        gate, up = module.gate_proj(x), module.up_proj(x)
    return module.down_proj(backend.swiglu(up, gate, **gate_options(module)))


def router(backend: Backend, module: Any, hidden_states: Tensor) -> tuple[Tensor, ...]:
    family, logits = family_of(module), backend.linear(as_rows(hidden_states), module.weight)
    scores = logits.float() if family.float32_routing else logits
    return logits, *route(backend, scores, module.top_k, "softmax", family.renormalizes(module))


def experts(
    backend: Backend, module: Any, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor
) -> Tensor:
    tensors = module.gate_up_proj, module.down_proj, top_k_weights, top_k_index
    return mix(backend, hidden_states, *tensors, **gate_options(module)).to(hidden_states.dtype)


def attention_options(module: Any) -> Options:
    softcap = family_of(module).softcap(module)
    # The releases of transformers that let Gemma 2 take sdpa drop the cap there.
    if softcap is None or attention_implementation(module.config) == "sdpa":
        return {}
    return {"softcap": softcap}


def fused_widths(module: Any) -> list[int]:
    """Of the query, the key and the value in a `qkv_proj`."""
    heads = module.config.num_attention_heads, *[module.num_key_value_heads] * 2
    return [count * module.head_dim for count in heads]


def attention(
    backend: Backend,
    module: Any,
    hidden_states: Tensor,
    position_embeddings: tuple[Tensor, Tensor],
    attention_mask: Tensor | None = None,
    past_key_values: Any = None,
    cache: Any = None,
    **kwargs: Any,
) -> tuple[Tensor, None]:
    """transformers' attention interface starts after the rotation, which would stay PyTorch's."""
    if kwargs.get("output_attentions", module.config.output_attentions):
        raise ValueError("output_attentions needs the scores, which fused attention never stores")
    if module.training and module.attention_dropout:
        raise ValueError("attention_dropout has no kernel; call eval(), or set it to 0")

    query, key, value = _project(module, hidden_states)  # [B, S, H, D]
    if family_of(module).rotates(module):
        query, key = (_rotate(backend, x, *position_embeddings) for x in (query, key))
    query, key, value = (tensor.transpose(1, 2) for tensor in (query, key, value))  # [B, H, S, D]
    if past_key_values is not None:
        key, value = past_key_values.update(key, value, module.layer_idx)
    elif cache is not None:  # Its name in later releases, where a paged cache reads the arguments.
        key, value = cache.update(key, value, module.layer_idx, kwargs=kwargs)

    mask, causal = _visibility(module, query, attention_mask, kwargs.get("is_causal"))
    options = {"scale": module.scaling, "enable_gqa": True, **attention_options(module)}
    output = backend.scaled_dot_product_attention(
        query, key, value, mask, is_causal=causal, **options
    )
    return module.o_proj(output.transpose(1, 2).flatten(2)), None


def _project(module: Any, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    family = family_of(module)
    if family.fused:
        query, key, value = module.qkv_proj(x).split(fused_widths(module), dim=-1)
    else:
        query, key, value = module.q_proj(x), module.k_proj(x), module.v_proj(x)
    if family.qk_norm == "projection":
        query, key = module.q_norm(query), module.k_norm(key)
    query, key, value = (x.unflatten(-1, (-1, module.head_dim)) for x in (query, key, value))
    if family.qk_norm == "head":
        query, key = module.q_norm(query), module.k_norm(key)
    return query, key, value


def _rotate(backend: Backend, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """The tables' width says how many features rotate. Each table repeats its first half."""
    width = cos.shape[-1]
    if width < x.shape[-1]:
        return torch.cat([_rotate(backend, x[..., :width], cos, sin), x[..., width:]], dim=-1)
    sin, cos = sin[..., : width // 2], cos[..., : width // 2]
    if sin.dtype != x.dtype:
        sin, cos = sin.float(), cos.float()
    return backend.rotary_position_embedding(x, sin, cos, interleaved=False)


def _visibility(
    module: Any, query: Tensor, mask: Tensor | None, is_causal: bool | None
) -> tuple[Tensor | None, bool]:
    """The mask and `is_causal`, as transformers' own attention would use them.

    The mask holds padding, sliding windows and the cache's offset.
    """
    if attention_implementation(module.config) == "eager":  # It adds whatever mask it is given.
        if mask is not None and mask.dtype not in (query.dtype, torch.float32):
            mask = mask.float()
        return mask, False
    is_causal = module.is_causal if is_causal is None else is_causal
    return mask, bool(is_causal) and mask is None and query.shape[2] > 1
