import helion.language as hl
import torch
from torch import Tensor

from ops.helion.kernels.gathering import look_up
from ops.helion.runtime import run
from ops.toolkit import autotune, spaces


def gather_matmul_col_kernel(input, weight, index, bias, output, activation: hl.constexpr):
    neurons, k = hl.specialize(weight.shape)
    for rows, cols in hl.tile(output.shape):
        chosen, inside = look_up(index, cols.index, neurons)
        x = hl.zeros([rows, cols], dtype=torch.float32)
        for inner in hl.tile(k):
            x = hl.dot(input[rows, inner], hl.load(weight, [chosen, inner], inside[:, None]).T, x)
        if bias is not None:
            x += hl.load(bias, [chosen], inside)[None, :]
        if activation == "relu":
            x = torch.where(x < 0, 0, x)
        elif activation == "gelu":
            x *= 0.5 + 0.5 * torch.erf(x * 0.5**0.5)
        elif activation == "silu":
            x *= x.sigmoid()
        output[rows, cols] = x


@autotune(spaces.GATHER_COL)
def launch(
    input: Tensor,
    weight: Tensor,
    index: Tensor,
    bias: Tensor | None,
    output: Tensor,
    activation: str | None,
    precision: str,
    **config: int,
) -> None:
    arguments = input, weight, index, bias, output, activation
    run(
        gather_matmul_col_kernel,
        *arguments,
        blocks="MNK",
        precision=precision,
        static=False,
        **config,
    )
