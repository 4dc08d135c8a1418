"""The architectures that `set_backend` and the decode loop know, by how each differs from Llama."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal


def _model_window(config: Any, layer: int) -> int | None:
    return config.sliding_window


def _layer_window(config: Any, layer: int) -> int | None:
    return config.sliding_window if config.layer_types[layer] == "sliding_attention" else None


@dataclass(frozen=True)
class Family:
    """A setting that may change is a function of the module that holds it."""

    prefix: str
    """What its classes' names start with."""

    eps: str = "variance_epsilon"
    """The norm's attribute."""
    unit_offset: bool = False
    """Whether a norm's gain is `1 + weight`."""
    norm_keeps_dtype: bool = False
    """Whether a norm's output has its input's dtype, whatever the weight's."""
    attention_norms: tuple[str | None, str | None] = ("input_layernorm", None)
    """The layer's norms before and after attention, inside the residual branch."""
    mlp_norms: tuple[str | None, str | None] = ("post_attention_layernorm", None)
    dropouts: tuple[str, ...] = ()
    """The layer's, at the ends of its residual branches."""

    fused: bool = False
    """Whether it has one `qkv_proj`, and one `gate_up_proj`."""
    activation: str = "act_fn"
    """The MLP's child."""
    qk_norm: Literal["head", "projection"] | None = None
    """What `q_norm` and `k_norm` span."""
    window: Callable[[Any, int], int | None] = lambda config, layer: None
    """As the model's masks have it."""
    rotates: Callable[[Any], bool] = lambda attention: True
    tables_by_layer_type: bool = False
    softcap: Callable[[Any], float | None] = lambda attention: None

    renormalizes: Callable[[Any], bool] = lambda router: True
    """Whether the router's chosen weights add up to 1."""
    float32_routing: bool = False

    embedding_scale: Callable[[Any], float] = lambda model: 1
    residual_scale: Callable[[Any], float] = lambda layer: 1
    logit_divisor: Callable[[Any], float] = lambda model: 1
    logit_cap: Callable[[Any], float | None] = lambda model: None


_GEMMA = Family(
    "Gemma",
    eps="eps",
    unit_offset=True,
    norm_keeps_dtype=True,
    attention_norms=("input_layernorm", "post_attention_layernorm"),
    mlp_norms=("pre_feedforward_layernorm", "post_feedforward_layernorm"),
    window=_layer_window,
    logit_cap=lambda model: model.config.final_logit_softcapping,
)

FAMILIES = {
    "llama": Family("Llama"),
    "mistral": Family("Mistral", window=_model_window),
    "mixtral": Family("Mixtral", window=_model_window, float32_routing=True),
    "qwen2": Family("Qwen2", window=_layer_window),
    "qwen3": Family("Qwen3", window=_layer_window, qk_norm="head"),
    "qwen3_moe": Family(
        "Qwen3Moe",
        window=_model_window,
        qk_norm="head",
        renormalizes=lambda router: router.norm_topk_prob,
    ),
    "gemma2": replace(
        _GEMMA, prefix="Gemma2", softcap=lambda attention: attention.attn_logit_softcapping
    ),
    "gemma3": replace(_GEMMA, prefix="Gemma3", qk_norm="head", tables_by_layer_type=True),
    "phi3": Family(
        "Phi3",
        window=_model_window,
        fused=True,
        activation="activation_fn",
        dropouts=("resid_attn_dropout", "resid_mlp_dropout"),
    ),
    "olmo2": Family(
        "Olmo2",
        norm_keeps_dtype=True,
        attention_norms=(None, "post_attention_layernorm"),
        mlp_norms=(None, "post_feedforward_layernorm"),
        qk_norm="projection",
    ),
    "granite": Family(
        "Granite",
        embedding_scale=lambda model: model.model.embedding_multiplier,
        residual_scale=lambda layer: layer.residual_multiplier,
        logit_divisor=lambda model: model.config.logits_scaling,
    ),
    "smollm3": Family(
        "SmolLM3", window=_layer_window, rotates=lambda attention: attention.use_rope
    ),
}
"""By their folders in `transformers.models`."""

_BY_SOURCE = {f"transformers.models.{key}.modeling_{key}": one for key, one in FAMILIES.items()}


def family_of(module: object) -> Family:
    return _BY_SOURCE[type(module).__module__]


def part_of(module: object) -> str:
    """Such as "MLP" for transformers' own `Qwen2MLP`. Empty outside the known families."""
    family = _BY_SOURCE.get(type(module).__module__)
    return type(module).__name__.removeprefix(family.prefix) if family else ""
