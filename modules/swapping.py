"""Switch a loaded model to a backend and back.

Only each module's `forward` is shadowed. Its class, parameters and hooks stay, so `state_dict`,
`save_pretrained` and tied weights are unaffected.
"""

import functools
from collections import Counter
from dataclasses import dataclass

from torch import nn

from modules.backends import as_backend
from modules.rules import always_stays, only_holds, rule_for
from ops import BASELINE, Backend, get_backend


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


class _Forward(functools.partial):
    """A type of its own, so that `restore` removes no one else's `forward`."""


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
        if not has_foreign_forward(module) and (rule := rule_for(module, backend)):
            missing = [name for name in rule.operators if name not in backend.operators]
            borrowed.update(f"{name} in {type(module).__name__}" for name in missing)
            module.forward = _Forward(rule.forward, _completed(backend, missing), module)
            absorbed.update(map(module.get_submodule, rule.absorbs))
            swapped.append(module)
        else:
            left.append(module)
    complete = bool(swapped) and not borrowed and all(map(always_stays, left))
    return Coverage(backend.name, by_class(swapped), by_class(left) | borrowed, complete)


def _completed(backend: Backend, missing: list[str]) -> Backend:
    if not missing:
        return backend
    pytorchs = {name: get_backend(BASELINE).operators[name] for name in missing}
    return Backend(backend.name, backend.label, backend.tier, {**backend.operators, **pytorchs})


def restore(model: nn.Module) -> None:
    """Bring the stock model back."""
    if not isinstance(model, nn.Module):
        raise TypeError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    for module in model.modules():
        if isinstance(vars(module).get("forward"), _Forward):
            del module.forward


def has_foreign_forward(module: nn.Module) -> bool:
    """A module with a `forward` of its own, as offloading gives it, needs that one to run."""
    return "forward" in vars(module) and not isinstance(module.forward, _Forward)


def by_class(modules: list[nn.Module]) -> dict[str, int]:
    return dict(Counter(type(module).__name__ for module in modules))
