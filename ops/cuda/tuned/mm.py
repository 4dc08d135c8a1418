"""The persistent product, or for few rows the thin one or the vector's."""

from collections.abc import Callable

from torch import Tensor

from ops.cuda.tuned import persistent, thin, vector


def accepts(input: Tensor, mat2: Tensor, output: Tensor, *_: object) -> bool:
    return thin.accepts(input) or persistent.accepts(input, mat2, output)


def choose(input: Tensor, mat2: Tensor) -> Callable:
    if not thin.accepts(input):
        return persistent.multiply
    return vector.multiply if vector.accepts(input, mat2) else thin.multiply


def launch(input: Tensor, mat2: Tensor, output: Tensor, _: str) -> None:
    choose(input, mat2)(input, mat2, output, None, 0.0, 1.0)
