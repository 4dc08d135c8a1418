"""Specialise TileLang's kernels for PyTorch's tensors, compile them, and launch them."""

from ops.tilelang.runtime.kernel import TILELANG, jit
from ops.tilelang.runtime.signature import aligned

__all__ = ["TILELANG", "aligned", "jit"]
