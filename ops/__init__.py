"""The same operators in every backend.

A backend is a package with launches in `kernels/` and `tuned/`, or with whole operators as its
functions. It is a folder here, an entry point, or a path that `add_backend` was given.

The report imports this module without torch, so whatever needs that is imported late.
"""

import functools
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from ops.shared import discovery

__all__ = ["Backend", "add_backend", "available_backends", "get_backend"]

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

    def __deepcopy__(self, memo: object) -> "Backend":
        return self

    def __repr__(self) -> str:
        return f"get_backend({self.name!r}, tier={self.tier!r})"


def available_backends() -> list[str]:
    """Those that are installed, less any of ours that needs a GPU where there is none."""
    from ops.shared.machine.toolchain import can_run

    # Only an import shows a toolchain. That takes seconds for some, and may fail for a plug-in.
    return [
        name
        for name in installed_backends()
        if not discovery.came_later(name) or can_run(discovery.homes()[name].package)
    ]


def installed_backends() -> list[str]:
    """Those whose requirements are met, in alphabetical order but with PyTorch last."""
    return [name for name in known_backends() if not discovery.unmet(discovery.homes()[name])]


def known_backends() -> list[str]:
    return sorted(discovery.homes(), key=lambda name: (name == BASELINE, name))


def add_backend(path: str | os.PathLike[str]) -> str:
    """Make a folder or a Python file a backend of this process, and return its name."""
    return discovery.add(Path(path))


def get_backend(name: str, tier: str = "tuned") -> Backend:
    """The backend `name`. Its "plain" tier never takes a tuned path."""
    if tier not in TIERS:
        raise ValueError(f"unknown tier {tier!r}; choose from {', '.join(TIERS)}")
    return _bind(name, package_of(name), tier)


def package_of(name: str) -> ModuleType:
    if name not in known_backends():
        raise ValueError(f"unknown backend {name!r}; choose from {', '.join(installed_backends())}")
    home = discovery.homes()[name]
    if reason := discovery.unmet(home):
        raise ImportError(f"the {name} backend is unavailable: {reason}")
    if name != BASELINE:
        from ops.shared.machine.internals import prepare_triton

        prepare_triton()
    return discovery.load(home)


@functools.cache
def _bind(name: str, package: ModuleType, tier: str) -> Backend:
    from ops.shared.binding.public import bind

    return Backend(name, str(getattr(package, "LABEL", name)), tier, bind(package, tier))
