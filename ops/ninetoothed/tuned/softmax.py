"""A row that fits one block is read once. A few longer ones are shared among programs."""

import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels.tiling import arrange_tiles
from ops.ninetoothed.runtime import run
from ops.ninetoothed.tuned import long_softmax
from ops.shared import spaces
from ops.shared.tuning import autotune


def application(input, output):
    x = ntl.cast(input, ntl.float32)
    weights = ntl.exp(x - ntl.max(x, 1)[:, None])
    output = weights / ntl.sum(weights, 1)[:, None]


@autotune(spaces.WHOLE_ROWS)
def whole_rows(input: Tensor, output: Tensor, **config: int) -> None:
    run(arrange_tiles, application, input, output, other=float("-inf"), **config)


def accepts(input: Tensor, *_: object) -> bool:
    return input.shape[-1] <= spaces.LONGEST_WHOLE_ROW or spaces.has_few_long_rows(input)


def launch(input: Tensor, output: Tensor) -> None:
    (long_softmax.launch if spaces.has_few_long_rows(input) else whole_rows)(input, output)
