"""The grouped product takes a batch as it is."""

from torch import Tensor

from ops.ninetoothed.tuned import grouped


def accepts(input: Tensor, mat2: Tensor, output: Tensor, _: str) -> bool:
    return grouped.accepts(input, output)


def launch(input: Tensor, mat2: Tensor, output: Tensor, _: str) -> None:
    grouped.multiply(input, mat2, output, None, 0.0, 1.0)
