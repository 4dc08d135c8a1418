"""The operators in Triton, as functions of PyTorch tensors."""

from ops import get_backend

_OPERATORS = get_backend("triton").operators

globals().update(_OPERATORS)
__all__ = list(_OPERATORS)
