"""The PyTorch backend: the functions of `functional`, behind the shared argument checks."""

from ops.shared.binding.public import bind
from ops.torch import functional

LABEL = "PyTorch"

_OPERATORS = bind(functional, "tuned")

globals().update(_OPERATORS)
__all__ = list(_OPERATORS)
