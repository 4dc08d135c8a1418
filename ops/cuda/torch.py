"""The operators in CUDA C++, as functions of PyTorch tensors."""

from ops import get_backend

_OPERATORS = get_backend("cuda").operators

globals().update(_OPERATORS)
__all__ = list(_OPERATORS)
