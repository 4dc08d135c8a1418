"""The persistent product, or for few rows the thin one or the vector's."""

from collections.abc import Callable

from torch import Tensor

from ops.helion.kernels import mm
from ops.helion.tuned import persistent, thin, vector
from ops.toolkit import spaces

products = persistent.built_on(mm.mm_kernel), thin.built_on(mm.launch)


def accepts(input: Tensor, mat2: Tensor, output: Tensor, *_: object) -> bool:
    return thin.accepts(input) or persistent.accepts(input, output)


def choose(input: Tensor, mat2: Tensor, output: Tensor, wide: Callable, few: Callable) -> Callable:
    if persistent.accepts(input, output):
        return wide
    return vector.multiply if spaces.is_vector_product(input, mat2) else few


def launch(input: Tensor, mat2: Tensor, output: Tensor, _: str) -> None:
    choose(input, mat2, output, *products)(input, mat2, output, None, 0.0, 1.0)
