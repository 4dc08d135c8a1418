"""Every module takes a backend by its name, or as `ops.get_backend` gives it."""

from collections.abc import Mapping, Sequence
from typing import Any

from ops import BASELINE, Backend, get_backend
from ops.shared.binding.options import options_of

Options = dict[str, Any]
"""Keyword arguments that a backend may lack. They hold only what differs from the default."""
Needs = Mapping[str, Options]
"""By operator."""


def as_backend(backend: str | Backend) -> Backend:
    return backend if isinstance(backend, Backend) else get_backend(backend)


def lacking(backend: Backend, needs: Needs) -> list[str]:
    """The operators that `backend` does not have, or not with their options."""
    return [
        name
        for name, options in needs.items()
        if name not in backend.operators
        or any(option not in options_of(backend.operators[name]) for option in options)
    ]


class Borrowing(Backend):
    """A backend with PyTorch's operators for those in `borrowed`."""

    def __init__(self, backend: Backend, borrowed: Sequence[str]) -> None:
        pytorchs = {name: get_backend(BASELINE).operators[name] for name in borrowed}
        operators = {**backend.operators, **pytorchs}
        super().__init__(backend.name, backend.label, backend.tier, operators)
        self._origin = backend, borrowed

    def __reduce__(self) -> tuple[Any, ...]:
        return Borrowing, self._origin
