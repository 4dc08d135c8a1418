"""A row that fits one block is read once."""

import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels.making import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def arrangement(*tensors, BLOCK_M, BLOCK_N):
    return tuple(tensor.flatten(end_dim=-1).tile((BLOCK_M, BLOCK_N)) for tensor in tensors)


def application(input, output):
    x = ntl.cast(input, ntl.float32)
    weights = ntl.exp(x - ntl.max(x, 1)[:, None])
    output = weights / ntl.sum(weights, 1)[:, None]


def accepts(input: Tensor, *_: object) -> bool:
    return input.shape[-1] <= spaces.LONGEST_WHOLE_ROW


@autotune(spaces.WHOLE_ROWS)
def launch(input: Tensor, output: Tensor, **config: int) -> None:
    run(arrangement, application, input, output, other=float("-inf"), **config)
