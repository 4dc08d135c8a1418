import helion.language as hl
import torch
from torch import Tensor

from ops.helion.kernels.gathering import look_up
from ops.helion.runtime import run
from ops.toolkit import autotune, spaces


def gather_matmul_row_kernel(input, weight, index, bias, output):
    neurons, n = hl.specialize(weight.shape)
    for rows, cols in hl.tile([output.size(0), n]):
        accumulator = hl.zeros([rows, cols], dtype=torch.float32)
        for inner in hl.tile(index.size(0)):
            chosen, inside = look_up(index, inner.index, neurons)
            right = hl.load(weight, [chosen, cols], inside[:, None])
            accumulator = hl.dot(input[rows, inner], right, accumulator)
        if bias is not None:
            accumulator += bias[cols][None, :]
        output[rows, cols] = accumulator


@autotune(spaces.GATHER_ROW)
def launch(
    input: Tensor,
    weight: Tensor,
    index: Tensor,
    bias: Tensor | None,
    output: Tensor,
    precision: str,
    **config: int,
) -> None:
    arguments = input, weight, index, bias, output
    run(
        gather_matmul_row_kernel,
        *arguments,
        blocks="MNK",
        precision=precision,
        static=False,
        **config,
    )
