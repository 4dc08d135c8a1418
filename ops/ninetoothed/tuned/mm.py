"""The grouped product, or for few rows the thin one or the vector's."""

from collections.abc import Callable

from torch import Tensor

from ops.ninetoothed.kernels import mm
from ops.ninetoothed.tuned import grouped, thin, vector
from ops.shared import spaces

multiply_thin = thin.built_on(mm.launch)


def accepts(input: Tensor, mat2: Tensor, output: Tensor, *_: object) -> bool:
    return thin.accepts(input) or grouped.accepts(input, output)


def choose(input: Tensor, mat2: Tensor, output: Tensor, multiply_thin: Callable) -> Callable:
    if grouped.accepts(input, output):
        return grouped.multiply
    return vector.multiply if spaces.is_vector_product(input, mat2) else multiply_thin


def launch(input: Tensor, mat2: Tensor, output: Tensor, _: str) -> None:
    choose(input, mat2, output, multiply_thin)(input, mat2, output, None, 0.0, 1.0)
