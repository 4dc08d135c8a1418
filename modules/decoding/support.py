"""Which models and backends the decode loop can run."""

from collections.abc import Iterator
from typing import Any

from torch import Tensor, nn

from modules import experts, stock
from modules.backends import Options, lacking
from modules.decoding.plan import MLP, Experts, Plan, read
from modules.families import FAMILIES, family_of, part_of
from modules.rules import RULES, TABLES
from modules.shadowing import has_foreign_forward
from modules.swapping import Coverage, by_class
from ops import Backend
from ops.shared.contract.arguments import DTYPES
from ops.shared.machine import internals

OPERATORS = (
    "linear",
    "rms_norm",
    "fused_add_rms_norm",
    "rotary_cache_write",
    "cache_attention",
    "swiglu",
)
"""What every model needs. `missing_operators` knows the rest."""

# The others change their frequencies as the sequence grows.
_FIXED_ROPES = ("default", "linear", "llama3", "yarn")
_LINEAR, _NORM, _ACTIVATION = ("Linear",), ("RMSNorm",), ("activation",)
_TORCH_ROLES: dict[type, str] = {
    kind: kind.__name__ for kind in (nn.Linear, nn.Embedding, nn.ModuleList, nn.Dropout)
}


def coverage(model: nn.Module, backend: Backend) -> Coverage:
    """The token lookup and the rotary tables are PyTorch's on every backend."""
    swapped = [one for one in model.modules() if _role(one) in ("DecoderLayer", *RULES)]
    left = [one for one in model.modules() if _role(one) in ("Embedding", *TABLES)]
    return Coverage(backend.name, by_class(swapped), by_class(left), complete=True)


def missing_operators(model: Any, backend: Backend) -> list[str]:
    """What `backend` lacks for a model with no `obstacle`, such as "swiglu with activation"."""
    plan = read(model)
    needs: dict[str, Options] = {name: {} for name in OPERATORS}
    for name, options in _calls(plan):
        needs.setdefault(name, {}).update(options)
    return [
        f"{name} with {' and '.join(needs[name])}" if name in backend.operators else name
        for name in lacking(backend, needs)
    ]


def _calls(plan: Plan) -> Iterator[tuple[str, Options]]:
    yield "fused_add_rms_norm", plan.norm.options
    for layer in plan.layers:
        attention = layer.attention
        yield "rotary_cache_write", attention.rotation
        yield "cache_attention", attention.options
        yield "swiglu", layer.mlp.options
        for before in (layer.before_attention, layer.before_mlp):
            yield ("fused_add_rms_norm", before.options) if before else ("add", {})
        alone = layer.after_attention, layer.after_mlp, attention.q_norm, attention.k_norm
        yield from (("rms_norm", norm.options) for norm in (layer.before_attention, *alone) if norm)
        if isinstance(layer.mlp, Experts):
            yield from ((name, {}) for name in experts.OPERATORS)
        if layer.residual_scale != 1:
            yield "addmm", {}


def obstacle(model: Any, max_length: int = 1) -> str | None:
    """Why the loop cannot compute `max_length` positions of `model` exactly, if it cannot."""
    if part_of(model) != "ForCausalLM":
        names = ", ".join(family.prefix for family in FAMILIES.values())
        return (
            _adapter("it", model)
            or f"it is a {stock.kind_of(model)}, and no causal model of {names}"
        )
    reasons = (_modules(model, "", ("ForCausalLM",)), _weights(model), _settings(model, max_length))
    return next((reason for some in reasons for reason in some if reason), None)


def _adapter(name: str, module: object) -> str | None:
    if not type(module).__module__.startswith("peft."):
        return None
    return f"{name} is a {stock.kind_of(module)}, with a PEFT adapter; merge that into the weights"


def _role(module: object) -> str:
    if role := _TORCH_ROLES.get(type(module)) or part_of(module):
        return role
    return "activation" if stock.activation_of(module) else ""


def _modules(module: Any, name: str, roles: tuple[str, ...]) -> Iterator[str | None]:
    """The loop calls none of them, so each must be what the loop computes in its place."""
    role, subject = _role(module), name or "it"
    if role not in roles:
        yield _adapter(subject, module) or f"{subject} is a {stock.kind_of(module)}"
    if has_foreign_forward(module):
        yield f"{subject} has a forward of its own"
    if not all(map(internals.only_records, internals.forward_hooks(module))):
        yield f"{subject} has a hook, which the loop would not run"
    if role != "ModuleList" and (reason := stock.patched(module) or _flaw(module, role)):
        yield f"in {name or 'the model'}, {reason}"
    for child, expected in _children(module, role).items():
        yield from _modules(getattr(module, child), f"{name}.{child}".lstrip("."), expected)


def _children(module: Any, role: str) -> dict[str, tuple[str, ...]]:
    """The children that a module's forward calls, with the roles that each may have."""
    if role == "ModuleList":
        return dict.fromkeys(map(str, range(len(module))), ("DecoderLayer",))
    if not part_of(module):
        return {}
    family = family_of(module)
    match role:
        case "ForCausalLM":
            return {"model": ("Model", "TextModel"), "lm_head": _LINEAR}
        case "Model" | "TextModel":
            return {
                "embed_tokens": ("Embedding", "TextScaledWordEmbedding"),
                "rotary_emb": ("RotaryEmbedding",),
                "layers": ("ModuleList",),
                "norm": _NORM,
            }
        case "DecoderLayer":
            norms = filter(None, (*family.attention_norms, *family.mlp_norms))
            branches = {"self_attn": ("Attention",), "mlp": ("MLP", "SparseMoeBlock")}
            return (
                branches
                | dict.fromkeys(norms, _NORM)
                | dict.fromkeys(family.dropouts, ("Dropout",))
            )
        case "Attention":
            inputs = ["qkv_proj"] if family.fused else ["q_proj", "k_proj", "v_proj"]
            qk_norms = ["q_norm", "k_norm"] if family.qk_norm else []
            return dict.fromkeys([*inputs, "o_proj"], _LINEAR) | dict.fromkeys(qk_norms, _NORM)
        case "MLP":
            inputs = ["gate_up_proj"] if family.fused else ["gate_proj", "up_proj"]
            return dict.fromkeys([*inputs, "down_proj"], _LINEAR) | {family.activation: _ACTIVATION}
        case "SparseMoeBlock":
            return {"gate": ("TopKRouter",), "experts": ("Experts",)}
        case "Experts":
            return {family.activation: _ACTIVATION}
    return {}


def _flaw(module: Any, role: str) -> str | None:
    noise = {"Attention": "attention_dropout", "Dropout": "p", "SparseMoeBlock": "jitter_noise"}
    if module.training and role in noise and getattr(module, noise[role], 0):
        return f"training makes its {noise[role]} count; call eval()"
    if role == "Attention":
        return stock.odd_attention(module) if module.is_causal else "attention is not causal"
    if role == "Experts":
        return stock.odd_experts(module)
    if isinstance(module, nn.Embedding) and module.max_norm is not None:
        return "it has a max_norm"
    return None


def _weights(model: Any) -> Iterator[str | None]:
    kinds = set()
    for name, parameter in model.named_parameters():
        kinds.add((parameter.dtype, parameter.device))
        if parameter.dtype in DTYPES:
            yield stock.odd_tensor(name, parameter)
    if len(kinds) > 1:
        yield "its weights have several dtypes or devices"
    if model.dtype not in DTYPES:
        yield f"its weights are {model.dtype}"


def _settings(model: Any, max_length: int) -> Iterator[str | None]:
    config, plan = model.config, read(model)
    bidirectional = getattr(config, "use_bidirectional_attention", False)
    if bidirectional or not getattr(config, "is_causal", True):
        yield "its attention is not causal"
    if not plan.layers:
        yield "it has no layers"
    if not getattr(config, "layer_types", None) and not plan.layers[0].attention.window:
        for name in ("sliding_window", "attention_chunk_size"):
            if getattr(config, name, None):
                yield f"it has a {name}, which its cache follows and its mask does not"
    for kind in {layer.attention.tables for layer in plan.layers}:
        yield _moving_rope(model.model.rotary_emb, kind, max_length)
    yield from _unfusable(plan)


def _moving_rope(rotary: Any, kind: str | None, max_length: int) -> str | None:
    rope = rotary.rope_type[kind] if kind else rotary.rope_type
    if rope != "longrope":
        return None if rope in _FIXED_ROPES else f"its rotary embedding is of type {rope}"
    parameters = rotary.config.rope_parameters[kind] if kind else rotary.config.rope_parameters
    if max_length <= (limit := parameters["original_max_position_embeddings"]):
        return None
    return f"its rotary embedding is of type longrope, which changes after {limit} positions"


def _unfusable(plan: Plan) -> Iterator[str]:
    places: dict[Tensor, tuple[int, ...]] = {}
    for layer in plan.layers:
        dense = [layer.mlp.gate_up, layer.mlp.down] if isinstance(layer.mlp, MLP) else []
        if layer.residual_scale != 1 and (layer.after_attention or layer.after_mlp or not dense):
            yield "it scales a residual branch that does not end in a linear layer"
        for weights, biases in (layer.attention.qkv, layer.attention.output, *dense):
            if 0 < len(biases) < len(weights):
                yield "layers that share an input must all have a bias, or none of them"
            for group in (weights, biases):
                for index, parameter in enumerate(group):
                    place = index, *map(id, group)
                    if places.setdefault(parameter, place) != place:
                        yield "a weight is tied between projections, and cannot lie beside both"
