"""The operators in TileLang, as functions of PyTorch tensors."""

from ops import get_backend

_OPERATORS = get_backend("tilelang").operators

globals().update(_OPERATORS)
__all__ = list(_OPERATORS)
