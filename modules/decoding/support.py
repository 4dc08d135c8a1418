"""Which models and backends the decode loop can run."""

from typing import Any

from torch import nn

from modules.rules import DENSE_FAMILIES, SILUS, family_part
from modules.swapping import Coverage, by_class, has_foreign_forward
from ops import Backend
from ops.shared.contract.arguments import DTYPES, MAX_HEAD_SIZE

OPERATORS = (
    "linear",
    "rms_norm",
    "fused_add_rms_norm",
    "rotary_cache_write",
    "cache_attention",
    "swiglu",
)

_KNOWN_TYPES = (nn.Linear, nn.Embedding, nn.ModuleList, *SILUS)
_LAYER_PARTS = ("DecoderLayer", "Attention", "MLP", "RMSNorm")
# The others change their frequencies as the sequence grows.
_FIXED_ROPES = ("default", "linear", "llama3", "yarn")


def coverage(model: nn.Module, backend: Backend) -> Coverage:
    """The token lookup and the rotary tables are PyTorch's on every backend."""
    swapped, left = [], []
    for module in model.modules():
        if type(module) is nn.Embedding or family_part(module) == "RotaryEmbedding":
            left.append(module)
        elif type(module) is nn.Linear or family_part(module) in _LAYER_PARTS:
            swapped.append(module)
    return Coverage(backend.name, by_class(swapped), by_class(left), complete=True)


def obstacle(model: Any) -> str | None:
    """Why the loop cannot compute `model` exactly, if it cannot."""
    kind = type(model).__name__
    if not family_part(model) or kind.removesuffix("ForCausalLM") not in DENSE_FAMILIES:
        return f"it is a {kind}, and no causal model of {', '.join(DENSE_FAMILIES)}"
    for name, module in model.named_modules():
        if type(module) not in _KNOWN_TYPES and not family_part(module):
            return f"{name} is a {type(module).__name__}"
        if has_foreign_forward(module):
            return f"{name or 'it'} has a forward of its own"
        if family_part(module) == "Attention" and module.head_dim > MAX_HEAD_SIZE:
            return f"its head size is above {MAX_HEAD_SIZE}"
    if not getattr(model.config, "is_causal", True):
        return "its attention is not causal"
    if model.config.model_type == "llama" and getattr(model.config, "sliding_window", None):
        return "it has a sliding_window, which Llama's cache follows and its mask does not"
    if (rope := model.model.rotary_emb.rope_type) not in _FIXED_ROPES:
        return f"its rotary embedding is of type {rope}"
    if len({(parameter.dtype, parameter.device) for parameter in model.parameters()}) > 1:
        return "its weights have several dtypes or devices"
    return None if model.dtype in DTYPES else f"its weights are {model.dtype}"
