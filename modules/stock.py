"""Whether a module still computes what its library wrote.

A function that is named for a flaw returns the words for it, or None.
"""

import functools
import sys
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from transformers.activations import GELUTanh, NewGELUActivation, SiLUActivation
from transformers.integrations.moe import ALL_EXPERTS_FUNCTIONS
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

from modules.families import family_of
from modules.shadowing import has_foreign_forward
from ops.shared.contract.arguments import DTYPES, MAX_HEAD_SIZE
from ops.shared.machine import internals

_ACTIVATIONS: dict[type, str] = {
    nn.SiLU: "silu",
    SiLUActivation: "silu",
    GELUTanh: "gelu_tanh",
    NewGELUActivation: "gelu_tanh",
}
# transformers wraps some of its functions in the `kernels` package, if that is installed.
_LIBRARIES = ("torch.", "transformers.", "kernels.")
_ATTENTION_HELPERS = ("apply_rotary_pos_emb", "rotate_half", "eager_attention_forward")


def activation_of(module: object) -> str | None:
    """Its name as `swiglu` takes it."""
    if type(module) is nn.GELU and module.approximate == "tanh":
        return "gelu_tanh"
    return _ACTIVATIONS.get(type(module))


def kind_of(module: object) -> str:
    """Its class's name, in full where the short one would pass for PyTorch's own."""
    kind = type(module)
    mistakable = getattr(nn, kind.__name__, kind) is not kind
    return f"{kind.__module__}.{kind.__name__}" if mistakable else kind.__name__


def odd_tensor(name: str, tensor: Tensor | None) -> str | None:
    if tensor is None:
        return None
    if not internals.is_ordinary(tensor):
        return f"{name} is a {type(tensor).__name__}"
    if tensor.layout != torch.strided or tensor.is_nested:
        return f"{name} is not dense"
    return None if tensor.dtype in DTYPES else f"{name} is {tensor.dtype}"


def odd_weights(module: nn.Module, names: Iterable[str]) -> str | None:
    for name in names:
        if reason := odd_tensor(f"its {name}", getattr(module, name)):
            return reason
    return None


def patched(module: nn.Module) -> str | None:
    return None if _is_own(type(module).forward) else "its class's forward was replaced"


def odd_activation(module: nn.Module) -> str | None:
    """The fused gate never calls it, so there must be nothing more to it."""
    name = family_of(module).activation
    activation = getattr(module, name)
    if not activation_of(activation):
        return f"its {name} is a {kind_of(activation)}"
    if internals.forward_hooks(activation) or internals.backward_hooks(activation):
        return f"its {name} has a hook"
    if has_foreign_forward(activation) or patched(activation):
        return f"its {name} has another forward"
    return None


def odd_attention(module: Any) -> str | None:
    if module.head_dim > MAX_HEAD_SIZE:
        return f"its head size is above {MAX_HEAD_SIZE}"
    implementation = internals.attention_implementation(module.config)
    if torch.compiler.is_compiling():
        return None
    if not _is_own(ALL_ATTENTION_FUNCTIONS.get(implementation)):
        return f"its attn_implementation, {implementation}, is not transformers' own"
    source = sys.modules[type(module).__module__]
    for name in _ATTENTION_HELPERS:
        if not _is_own(getattr(source, name)):
            return f"transformers' {name} was replaced"
    return None


def odd_experts(module: Any) -> str | None:
    # A model that is spread over GPUs by expert holds only some of them here.
    if len(module.down_proj) != module.config.num_experts:
        return "it holds only some of the experts"
    if not torch.compiler.is_compiling():
        implementation, gate = internals.experts_extensions(module)
        if not _is_own(ALL_EXPERTS_FUNCTIONS.get(implementation)):
            return f"its experts_implementation, {implementation}, is not transformers' own"
        if not _is_own(gate):
            return "its gate function was replaced"
    return odd_activation(module)


def _is_own(function: Any) -> bool:
    """The compiler cannot look into a function, so there the answer at the swap stands."""
    return function is None or torch.compiler.is_compiling() or _written_by_a_library(function)


@functools.lru_cache(maxsize=256)
def _written_by_a_library(function: Any) -> bool:
    if isinstance(function, functools.partial):
        return _is_own(function.func)
    # `functools.wraps` gives a wrapper the `__module__` of what it wraps, but not the globals.
    home = getattr(function, "__globals__", {}).get("__name__", type(function).__module__)
    return home.startswith(_LIBRARIES) and _is_own(getattr(function, "__wrapped__", None))
