"""The operators in Gluon, as functions of PyTorch tensors."""

from ops import get_backend

_OPERATORS = get_backend("gluon").operators

globals().update(_OPERATORS)
__all__ = list(_OPERATORS)
