"""The PyTorch backend: the functions of `functional`, behind the shared argument checks."""

from ops.shared.binding import Operator, bind_functions
from ops.torch import functional

LABEL = "PyTorch"

_OPERATORS = bind_functions(functional)


def operators(tier: str) -> dict[str, Operator]:
    return _OPERATORS


globals().update(_OPERATORS)
__all__ = list(_OPERATORS)
