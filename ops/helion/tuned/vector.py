"""One or two rows by a weight. Many small programs stream it, with no tensor cores and no split."""

import helion.language as hl
import torch
from torch import Tensor

from ops.helion.runtime import run
from ops.toolkit import autotune, spaces


def vector_kernel(input, weight, output, addend, beta, alpha):
    m, k = input.shape
    block = hl.register_block_size(k)
    for cols, rows in hl.tile([weight.size(0), m]):
        sums = hl.zeros([rows, cols, block], dtype=torch.float32)
        for inner in hl.tile(k, block_size=block):
            weights = hl.load(weight, [cols, inner], eviction_policy="evict_first").float()
            sums += input[rows, inner].float()[:, None, :] * weights[None, :, :]
        result = alpha * sums.sum(2)
        if addend is not None:
            result += beta * addend[rows, cols].float()
        output[rows, cols] = result


@autotune(spaces.VECTOR)
def multiply(
    input: Tensor, mat2: Tensor, output: Tensor, *rest: Tensor | float | None, **config: int
) -> None:
    stages = 0, config["num_stages"]
    arguments = input, mat2.T, output, *rest
    run(vector_kernel, *arguments, blocks="KNM", range_num_stages=stages, **config)
