"""The persistent product, or for few rows the thin one or the vector's."""

from collections.abc import Callable

from torch import Tensor

from ops.shared import spaces
from ops.triton.kernels import mm
from ops.triton.tuned import persistent, thin, vector

multiply_thin = thin.built_on(mm.launch)


def accepts(input: Tensor, mat2: Tensor, output: Tensor, *_: object) -> bool:
    return thin.accepts(input) or persistent.accepts(input, mat2, output)


def choose(input: Tensor, mat2: Tensor, output: Tensor, multiply_thin: Callable) -> Callable:
    if persistent.accepts(input, mat2, output):
        return persistent.multiply
    return vector.multiply if spaces.is_vector_product(input, mat2) else multiply_thin


def launch(input: Tensor, mat2: Tensor, output: Tensor, _: str) -> None:
    choose(input, mat2, output, multiply_thin)(input, mat2, output, None, 0.0, 1.0)
