"""The thin product or the persistent one."""

from torch import Tensor

from ops.helion.tuned import persistent, thin


def accepts(input: Tensor, mat2: Tensor, output: Tensor, *_: object) -> bool:
    return thin.accepts(input) or persistent.accepts(input, output)


def launch(input: Tensor, mat2: Tensor, output: Tensor, _: str) -> None:
    multiply = thin.multiply if thin.accepts(input) else persistent.multiply
    multiply(input, mat2, output, None, 0.0, 1.0)
