"""The vector's product for the fewest rows, the thin one for few tiles, or else the persistent."""

from collections.abc import Callable

from torch import Tensor

from ops.cuda import spaces
from ops.cuda.tuned import persistent, thin, vector


def accepts(input: Tensor, mat2: Tensor, output: Tensor, *_: object) -> bool:
    return thin.accepts(input) or persistent.accepts(input, mat2, output)


def choose(input: Tensor, mat2: Tensor, output: Tensor) -> Callable:
    if vector.accepts(input, mat2):
        return vector.multiply
    few_tiles = thin.accepts(input) and output.shape[1] < spaces.FEWEST_UNSPLIT_COLUMNS
    if few_tiles or not persistent.accepts(input, mat2, output):
        return thin.multiply
    return persistent.multiply


def launch(input: Tensor, mat2: Tensor, output: Tensor, _: str) -> None:
    choose(input, mat2, output)(input, mat2, output, None, 0.0, 1.0)
