"""All that the decode loop takes from a model: its weights and its settings, as plain values."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from modules import layers
from modules.backends import Options
from modules.families import family_of, part_of


class Linears(NamedTuple):
    """The parameters of linear layers that read one input."""

    weights: tuple[Tensor, ...]
    biases: tuple[Tensor, ...]


class Norm(NamedTuple):
    weight: Tensor
    eps: float
    options: Options


class Attention(NamedTuple):
    qkv: Linears
    widths: list[int]
    head_size: int
    q_norm: Norm | None
    k_norm: Norm | None
    tables: str | None
    """The layer type whose rotary tables it takes, where the model has several."""
    rotation: Options
    scale: float
    window: int | None
    options: Options
    output: Linears


class MLP(NamedTuple):
    gate_up: Linears
    options: Options
    down: Linears


class Experts(NamedTuple):
    router: Tensor
    topk: int
    renormalize: bool
    float32_routing: bool
    gate_up: Tensor
    options: Options
    down: Tensor


class Layer(NamedTuple):
    before_attention: Norm | None
    attention: Attention
    after_attention: Norm | None
    before_mlp: Norm | None
    mlp: MLP | Experts
    after_mlp: Norm | None
    residual_scale: float


class Plan(NamedTuple):
    embedding: Tensor
    embedding_scale: Tensor | float
    layers: tuple[Layer, ...]
    norm: Norm
    head: Linears
    logit_divisor: float
    logit_cap: float | None


def read(model: Any) -> Plan:
    """For a model that has no `support.obstacle`."""
    family, embedding = family_of(model), model.model.embed_tokens
    used = model.model.layers[: model.config.num_hidden_layers]
    return Plan(
        embedding.weight.detach(),
        embedding.embed_scale if part_of(embedding) else family.embedding_scale(model),
        tuple(_layer(model, layer, place) for place, layer in enumerate(used)),
        _norm(model.model.norm),
        _linears(model.lm_head),
        family.logit_divisor(model),
        family.logit_cap(model),
    )


def rotary_tables(model: Any, plan: Plan, length: int) -> dict[str | None, Tensor]:
    """By layer type, the sines and the cosines as [2, length, rotating features / 2]."""
    positions, tables = torch.arange(length, device=plan.embedding.device), {}
    for kind in {layer.attention.tables for layer in plan.layers}:
        by_kind = [kind] if kind else []
        cos, sin = model.model.rotary_emb(positions.float(), positions[None], *by_kind)
        # transformers repeats each table for the two halves of a head.
        tables[kind] = torch.stack([sin[0], cos[0]]).chunk(2, dim=-1)[0].contiguous()
    return tables


def _layer(model: Any, layer: Any, place: int) -> Layer:
    family = family_of(layer)
    before_attention, after_attention, before_mlp, after_mlp = (
        _norm(getattr(layer, name)) if name else None
        for name in (*family.attention_norms, *family.mlp_norms)
    )
    attention = _attention(model, layer.self_attn, place)
    mlp = _mlp(layer.mlp) if part_of(layer.mlp) == "MLP" else _experts(layer.mlp)
    scale = family.residual_scale(layer)
    return Layer(before_attention, attention, after_attention, before_mlp, mlp, after_mlp, scale)


def _attention(model: Any, module: Any, place: int) -> Attention:
    family, whole = family_of(module), family_of(model)
    if family.fused:
        qkv, widths = _linears(module.qkv_proj), layers.fused_widths(module)
    else:
        qkv = _linears(module.q_proj, module.k_proj, module.v_proj)
        widths = [weight.shape[0] for weight in qkv.weights]
    kind = model.config.layer_types[place] if whole.tables_by_layer_type else None
    frequencies = getattr(model.model.rotary_emb, f"{kind}_inv_freq" if kind else "inv_freq")
    rotary_dim = 2 * frequencies.numel() if family.rotates(module) else 0
    return Attention(
        qkv,
        widths,
        module.head_dim,
        _norm(module.q_norm) if family.qk_norm else None,
        _norm(module.k_norm) if family.qk_norm else None,
        kind,
        {} if rotary_dim == module.head_dim else {"rotary_dim": rotary_dim},
        module.scaling,
        whole.window(model.config, place),
        layers.attention_options(module),
        _linears(module.o_proj),
    )


def _mlp(module: Any) -> MLP:
    fused = family_of(module).fused
    gate_up = _linears(module.gate_up_proj) if fused else _linears(module.gate_proj, module.up_proj)
    return MLP(gate_up, layers.gate_options(module), _linears(module.down_proj))


def _experts(block: Any) -> Experts:
    router, experts, family = block.gate, block.experts, family_of(block.gate)
    return Experts(
        router.weight.detach(),
        router.top_k,
        family.renormalizes(router),
        family.float32_routing,
        experts.gate_up_proj.detach(),
        layers.gate_options(experts),
        experts.down_proj.detach(),
    )


def _norm(module: Any) -> Norm:
    eps = getattr(module, family_of(module).eps)
    return Norm(module.weight.detach(), eps, layers.norm_options(module))


def _linears(*modules: nn.Linear) -> Linears:
    biases = (module.bias for module in modules)
    return Linears(
        tuple(module.weight for module in modules), tuple(one for one in biases if one is not None)
    )
