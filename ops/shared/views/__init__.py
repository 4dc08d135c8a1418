"""Tensors in the shapes and layouts that kernels take."""
