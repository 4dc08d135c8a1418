"""The persistent product, or for the fewest rows the thin one."""

from collections.abc import Callable

from torch import Tensor

from ops.tilelang.tuned import persistent, thin


def accepts(input: Tensor, mat2: Tensor, output: Tensor, *_: object) -> bool:
    return thin.accepts(input, mat2) or persistent.accepts(input, mat2, output)


def choose(input: Tensor, mat2: Tensor) -> Callable:
    return thin.multiply if thin.accepts(input, mat2) else persistent.multiply


def launch(input: Tensor, mat2: Tensor, output: Tensor, _: str) -> None:
    choose(input, mat2)(input, mat2, output, None, 0.0, 1.0)
