"""Which stock modules a backend can stand in for exactly."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from torch import nn
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D

from modules import layers, stock
from modules.backends import Needs
from modules.families import family_of, part_of
from ops import Backend
from ops.shared.machine.internals import attention_implementation

Arguments = Mapping[str, Any]

TABLES = ("TextScaledWordEmbedding", "RotaryEmbedding")


class Rule(NamedTuple):
    forward: Callable[..., Any]
    needs: Callable[[Any], Needs]
    weights: tuple[str, ...] = ()
    """Those that `forward` reads itself."""
    flaw: Callable[[Any, Arguments], str | None] = lambda module, arguments: None
    """Why `forward` would differ from the module's own, on these keyword arguments."""

    def obstacle(self, module: nn.Module, arguments: Arguments) -> str | None:
        return (
            stock.patched(module)
            or stock.odd_weights(module, self.weights)
            or self.flaw(module, arguments)
        )


def _attention_flaw(module: Any, arguments: Arguments) -> str | None:
    # The other implementations leave causality or the sliding window out of their masks.
    if (implementation := attention_implementation(module.config)) not in ("sdpa", "eager"):
        return f"its attn_implementation is {implementation}"
    for name in ("position_bias", "softcap"):
        if arguments.get(name) is not None:
            return f"it was given a {name}"
    return stock.odd_attention(module)


def _attention_needs(module: Any) -> Needs:
    rotation: Needs = {"rotary_position_embedding": {}} if family_of(module).rotates(module) else {}
    return {**rotation, "scaled_dot_product_attention": layers.attention_options(module)}


RULES = {
    "Linear": Rule(layers.linear, lambda module: {"linear": {}}, ("weight", "bias")),
    "UnbiasedLinear": Rule(
        layers.unbiased_linear,
        lambda module: {"mm": {}},
        ("weight",),
        lambda module, arguments: None if module.bias is None else "it has a bias",
    ),
    "Conv1D": Rule(layers.transposed_linear, lambda module: {"linear": {}}, ("weight", "bias")),
    "RMSNorm": Rule(
        layers.rms_norm, lambda module: {"rms_norm": layers.norm_options(module)}, ("weight",)
    ),
    "MLP": Rule(
        layers.gated_mlp,
        lambda module: {"swiglu": layers.gate_options(module)},
        flaw=lambda module, arguments: stock.odd_activation(module),
    ),
    "Attention": Rule(layers.attention, _attention_needs, flaw=_attention_flaw),
    "TopKRouter": Rule(layers.router, lambda module: {"linear": {}, "softmax": {}}, ("weight",)),
    "Experts": Rule(
        layers.experts,
        lambda module: {"grouped_gemm": {}, "swiglu": layers.gate_options(module)},
        ("gate_up_proj", "down_proj"),
        lambda module, arguments: stock.odd_experts(module),
    ),
}


def rule_for(module: nn.Module, backend: Backend) -> Rule | None:
    """Types must match exactly: a subclass may compute something else."""
    if type(module) is nn.Linear:
        return RULES["Linear" if "linear" in backend.operators else "UnbiasedLinear"]
    return RULES.get("Conv1D" if type(module) is Conv1D else part_of(module))


def absorbed_by(module: nn.Module) -> list[nn.Module]:
    """The children whose work a swapped module takes over."""
    gated = part_of(module) in ("MLP", "Experts")
    return [getattr(module, family_of(module).activation)] if gated else []


def only_holds(module: nn.Module) -> bool:
    """Whether it leaves all the arithmetic to its children."""
    containers = nn.ModuleList, nn.ModuleDict, nn.Sequential, PreTrainedModel
    return isinstance(module, containers) or part_of(module) == "SparseMoeBlock"


def always_staying(model: nn.Module) -> set[nn.Module]:
    """The token lookup, the rotary tables and the residual sums are PyTorch's on every backend."""
    staying: set[nn.Module] = set()
    for module in model.modules():
        if type(module) is nn.Embedding or part_of(module) in TABLES:
            staying.add(module)
        elif part_of(module) == "DecoderLayer":
            staying |= {module, *(one for one in module.children() if type(one) is nn.Dropout)}
    return staying
