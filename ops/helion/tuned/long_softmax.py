"""A few long rows: programs share a row, and a second kernel joins their sums."""

import math

import helion.language as hl
import torch
from torch import Tensor

from ops.helion.runtime import run
from ops.toolkit import autotune, spaces


def sum_kernel(input, peaks, totals):
    m, n = input.shape
    for cols, row in hl.tile([n, m], block_size=[None, 1]):
        x = input[row, cols].float()
        peak = x.amax(1)
        shift = torch.where(peak == -torch.inf, 0, peak)  # -inf minus -inf is NaN.
        peaks[row, cols.id] = peak
        totals[row, cols.id] = torch.exp(x - shift[:, None]).sum(1)


def softmax_kernel(input, peaks, totals, output):
    m, n = input.shape
    for cols, row in hl.tile([n, m], block_size=[None, 1]):
        x, each_peak = input[row, cols].float(), peaks[row, :]
        peak = each_peak.amax(1)[:, None]
        total = (totals[row, :] * torch.exp(each_peak - peak)).sum(1)[:, None]
        output[row, cols] = torch.exp(x - peak) / total


@autotune(spaces.SHARED_ROWS)
def launch(input: Tensor, output: Tensor, **config: int) -> None:
    shape = len(input), math.ceil(input.shape[1] / config["BLOCK_N"])
    sums = [input.new_empty(shape, dtype=torch.float32) for _ in range(2)]
    run(sum_kernel, input, *sums, blocks="N", **config)
    run(softmax_kernel, input, *sums, output, blocks="N", reduction_loops=(None,), **config)
