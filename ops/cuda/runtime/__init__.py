"""Compile `.cu` files with NVRTC, and launch their kernels on PyTorch's tensors."""

from ops.cuda.runtime.arguments import TensorMap, Windows, cdiv, vector_width
from ops.cuda.runtime.kernel import NVRTC, Kernel

__all__ = ["NVRTC", "Kernel", "TensorMap", "Windows", "cdiv", "vector_width"]
