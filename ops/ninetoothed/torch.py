"""The operators in NineToothed, as functions of PyTorch tensors."""

from ops import get_backend

_OPERATORS = get_backend("ninetoothed").operators

globals().update(_OPERATORS)
__all__ = list(_OPERATORS)
