"""Which stock modules a backend can stand in for exactly."""

from collections.abc import Callable
from typing import Any, NamedTuple

from torch import nn
from transformers import PreTrainedModel
from transformers.activations import SiLUActivation
from transformers.pytorch_utils import Conv1D

from modules import layers
from ops import Backend
from ops.shared.contract.arguments import DTYPES, MAX_HEAD_SIZE
from ops.shared.machine.internals import attention_implementation

DENSE_FAMILIES = ("Llama", "Mistral", "Qwen2", "Qwen3")
_FAMILIES = {family.lower(): family for family in DENSE_FAMILIES} | {"qwen3_moe": "Qwen3Moe"}
SILUS = (nn.SiLU, SiLUActivation)


class Rule(NamedTuple):
    forward: Callable[..., Any]
    operators: tuple[str, ...]
    applies: Callable[[Any], bool] = lambda module: True
    absorbs: tuple[str, ...] = ()
    """The children whose work `forward` takes over."""


def _attention_applies(module: Any) -> bool:
    # The other implementations leave causality or the sliding window out of their masks.
    full_masks = attention_implementation(module.config) in ("sdpa", "eager")
    return full_masks and module.head_dim <= MAX_HEAD_SIZE


def _experts_apply(module: Any) -> bool:
    # A model that is spread over GPUs by expert holds only some of them here.
    return type(module.act_fn) in SILUS and len(module.down_proj) == module.config.num_experts


_BY_TYPE = {
    nn.Linear: Rule(layers.linear, ("linear",)),
    Conv1D: Rule(layers.transposed_linear, ("linear",)),
}
_BY_PART = {
    "RMSNorm": Rule(layers.rms_norm, ("rms_norm",)),
    "MLP": Rule(
        layers.gated_mlp,
        ("swiglu",),
        applies=lambda module: type(module.act_fn) in SILUS,
        absorbs=("act_fn",),
    ),
    "Attention": Rule(
        layers.attention,
        ("rotary_position_embedding", "scaled_dot_product_attention"),
        applies=_attention_applies,
    ),
    "TopKRouter": Rule(layers.router, ("linear", "softmax")),
    "Experts": Rule(
        layers.experts, ("grouped_gemm", "swiglu"), applies=_experts_apply, absorbs=("act_fn",)
    ),
}


def rule_for(module: nn.Module, backend: Backend) -> Rule | None:
    """A rule of whose operators `backend` has at least one.

    Types must match exactly: a subclass may compute something else.
    """
    rule = _BY_TYPE.get(type(module)) or _BY_PART.get(family_part(module))
    if rule is None or not rule.applies(module):
        return None
    if rule.forward is layers.linear and module.bias is None and "linear" not in backend.operators:
        rule = Rule(layers.unbiased_linear, ("mm",))
    offered = any(operator in backend.operators for operator in rule.operators)
    typed = all(parameter.dtype in DTYPES for parameter in module.parameters())
    return rule if offered and typed else None


def only_holds(module: nn.Module) -> bool:
    """Whether it leaves all the arithmetic to its children."""
    containers = nn.ModuleList, nn.ModuleDict, nn.Sequential, PreTrainedModel
    return isinstance(module, containers) or family_part(module) == "SparseMoeBlock"


def always_stays(module: nn.Module) -> bool:
    """The token lookup, the rotary tables and the residual sums are PyTorch's on every backend."""
    return type(module) is nn.Embedding or family_part(module) in (
        "RotaryEmbedding",
        "DecoderLayer",
    )


def family_part(module: nn.Module) -> str:
    """Such as "MLP" for transformers' own `Qwen2MLP`. Empty outside the known families."""
    kind = type(module)
    for folder, family in _FAMILIES.items():
        if kind.__module__ == f"transformers.models.{folder}.modeling_{folder}":
            return kind.__name__.removeprefix(family)
    return ""
