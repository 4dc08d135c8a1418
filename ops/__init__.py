"""The same operators in every backend.

A backend is a folder here whose package defines `LABEL` and `operators(tier)`.
"""

import functools
import importlib
import pkgutil
from collections.abc import Callable, Mapping
from typing import Any

__all__ = ["Backend", "available_backends", "get_backend"]

BASELINE = "torch"
TIERS = ("plain", "tuned")


class Backend:
    """A backend's operators as attributes: `backend.mm(input, mat2)`."""

    def __init__(
        self, name: str, label: str, tier: str, operators: Mapping[str, Callable[..., Any]]
    ) -> None:
        self.name = name
        self.label = label
        self.tier = tier
        self.operators = operators
        vars(self).update(operators)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        raise AttributeError(f"the {self.name} backend has no operator {name!r}")

    def __reduce__(self) -> tuple[Any, ...]:
        return get_backend, (self.name, self.tier)

    def __repr__(self) -> str:
        return f"get_backend({self.name!r}, tier={self.tier!r})"


def available_backends() -> list[str]:
    """The names that `get_backend` takes: the DSLs in alphabetical order, then PyTorch."""
    folders = {module.name for module in pkgutil.iter_modules(__path__) if module.ispkg}
    return [*sorted(folders - {"shared", BASELINE}), BASELINE]


def get_backend(name: str, tier: str = "tuned") -> Backend:
    """The backend `name`. Its "plain" tier never takes a tuned path."""
    if name not in (names := available_backends()):
        raise ValueError(f"unknown backend {name!r}; choose from {', '.join(names)}")
    if tier not in TIERS:
        raise ValueError(f"unknown tier {tier!r}; choose from {', '.join(TIERS)}")
    return _load(name, tier)


@functools.cache
def _load(name: str, tier: str) -> Backend:
    package = importlib.import_module(f"{__name__}.{name}")
    return Backend(name, package.LABEL, tier, package.operators(tier))
