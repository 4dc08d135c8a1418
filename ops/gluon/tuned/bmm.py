"""The persistent product takes a batch as it is."""

from torch import Tensor

from ops.gluon.tuned import persistent


def accepts(input: Tensor, mat2: Tensor, output: Tensor, _: str) -> bool:
    return persistent.accepts(input, mat2, output)


def launch(input: Tensor, mat2: Tensor, output: Tensor, _: str) -> None:
    persistent.multiply(input, mat2, output, None, 0.0, 1.0)
