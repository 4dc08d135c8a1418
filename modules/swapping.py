"""Switch a loaded model to a backend and back."""

import warnings
from collections import Counter
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from modules import stock
from modules.backends import Borrowing, as_backend, lacking
from modules.rules import Arguments, Rule, absorbed_by, always_staying, only_holds, rule_for
from modules.shadowing import has_foreign_forward, shadow, unshadow
from ops import Backend


@dataclass(frozen=True)
class Coverage:
    """What runs on a backend and what stays PyTorch, as counts of modules by class name.

    An operator that a swapped module takes from PyTorch is left as "<operator> in <class>".
    """

    backend: str
    swapped: dict[str, int]
    left: dict[str, int]
    complete: bool
    """Whether only the token lookup, the rotary tables and the residual sums are left."""

    def __str__(self) -> str:
        def listed(counts: dict[str, int]) -> str:
            return ", ".join(f"{count} {name}" for name, count in counts.items()) or "nothing"

        return f"on {self.backend}: {listed(self.swapped)}; stays PyTorch: {listed(self.left)}"


class _StandIn:
    """A module's forward on a backend. Anything may change after the swap, so each call checks."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    def __call__(self, module: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        rule = rule_for(module, self.backend)
        reason = self._obstacle(rule, module, args, kwargs) if rule else "its class was replaced"
        if rule and not reason:
            return rule.forward(self.backend, module, *args, **kwargs)
        if not torch.compiler.is_compiling():
            where = f"{stock.kind_of(module)} runs on PyTorch, and not on {self.backend.name}"
            warnings.warn(f"{where}: {reason}", stacklevel=1)
        return type(module).forward(module, *args, **kwargs)

    def _obstacle(
        self, rule: Rule, module: nn.Module, args: tuple[Any, ...], kwargs: Arguments
    ) -> str | None:
        input = args[0] if args else kwargs.get("hidden_states", next(iter(kwargs.values()), None))
        if not isinstance(input, Tensor):
            return "its input is no tensor"
        if reason := stock.odd_tensor("its input", input) or rule.obstacle(module, kwargs):
            return reason
        missing = lacking(self.backend, rule.needs(module))
        return f"that has no {missing[0]} for its present settings" if missing else None


def set_backend(model: nn.Module, backend: str | Backend) -> Coverage:
    """Run every layer of `model` that `backend` can compute exactly on that backend, in place."""
    backend = as_backend(backend)
    restore(model)
    swapped, left = [], []
    borrowed: Counter[str] = Counter()
    absorbed: set[nn.Module] = set()
    for module in model.modules():
        if only_holds(module) or module in absorbed:
            continue
        rule = rule_for(module, backend)
        needs = rule.needs(module) if rule and _swappable(rule, module) else {}
        missing = lacking(backend, needs)
        if len(missing) == len(needs):
            left.append(module)
            continue
        borrowed.update(f"{name} in {type(module).__name__}" for name in missing)
        shadow(module, _StandIn(Borrowing(backend, missing) if missing else backend))
        absorbed.update(absorbed_by(module))
        swapped.append(module)
    complete = bool(swapped) and not borrowed and always_staying(model) >= set(left)
    return Coverage(backend.name, by_class(swapped), by_class(left) | borrowed, complete)


def _swappable(rule: Rule, module: nn.Module) -> bool:
    # Its children's weights count too: their outputs would be of the same kind.
    odd = any(stock.odd_tensor(*named) for named in module.named_parameters())
    return not (odd or has_foreign_forward(module) or rule.obstacle(module, {}))


def restore(model: nn.Module) -> None:
    """Bring the stock model back."""
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    for module in model.modules():
        unshadow(module)


def by_class(modules: list[nn.Module]) -> dict[str, int]:
    return dict(Counter(map(stock.kind_of, modules)))
