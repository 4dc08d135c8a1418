"""Only rows that 16 divides get pipelined loads, so another input is padded first."""

import helion.language as hl
import torch
from torch import Tensor

from ops.helion.runtime import run
from ops.helion.tuned.copying import copy
from ops.toolkit import autotune, empty_aligned, spaces, worth_padding


def gather_matmul_row_kernel(input, weight, index, bias, output):
    neurons, n = hl.specialize(weight.shape)
    for rows, cols in hl.tile([output.size(0), n]):
        accumulator = hl.zeros([rows, cols], dtype=torch.float32)
        for inner in hl.tile(input.size(1)):
            listed = inner.index < index.size(0)
            chosen = hl.load(index, [inner], listed).long()
            inside = listed & (chosen >= 0) & (chosen < neurons)
            right = hl.load(weight, [chosen, cols], inside[:, None])
            accumulator = hl.dot(input[rows, inner], right, accumulator)
        if bias is not None:
            accumulator += bias[cols][None, :]
        output[rows, cols] = accumulator


@autotune(spaces.COPY)
def pad(input: Tensor, output: Tensor, **config: int) -> None:
    copy(input, output, static=False, **config)  # A new count of indices must not compile anew.


@autotune(spaces.GATHER_ROW)
def multiply(*arguments, **config: int) -> None:
    *tensors, precision = arguments
    run(
        gather_matmul_row_kernel,
        *tensors,
        blocks="MNK",
        precision=precision,
        static=False,
        **config,
    )


def accepts(input: Tensor, *_: object) -> bool:
    return worth_padding(input)


def launch(input: Tensor, *rest) -> None:
    pad(input, padded := empty_aligned(input))
    multiply(padded, *rest)
