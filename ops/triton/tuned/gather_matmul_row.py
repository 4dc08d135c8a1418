"""Only rows that 16 divides get pipelined loads, so another input is padded first."""

from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.shared.views.relayout import padded, worth_padding
from ops.triton.kernels import gather_matmul_row as plain
from ops.triton.tuned.copying import copy


@autotune(spaces.GATHER_ROW)
def multiply(*arguments, **config: int) -> None:
    plain.launch(*arguments, **config)


def accepts(input: Tensor, *_: object) -> bool:
    return worth_padding(input)


def launch(input: Tensor, *rest) -> None:
    multiply(padded(input, copy), *rest)
