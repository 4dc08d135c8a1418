"""The persistent product takes a batch as it is."""

from torch import Tensor

from ops.helion.kernels import bmm
from ops.helion.tuned import persistent

multiply = persistent.built_on(bmm.bmm_kernel)


def accepts(input: Tensor, mat2: Tensor, output: Tensor, _: str) -> bool:
    return persistent.accepts(input, output)


def launch(input: Tensor, mat2: Tensor, output: Tensor, _: str) -> None:
    multiply(input, mat2, output, None, 0.0, 1.0)
