"""A few long rows: programs share a row, and a second kernel joins their sums."""

import math

import ninetoothed.language as ntl
import torch
from torch import Tensor

from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def sum_arrangement(input, peaks, totals, BLOCK_N):
    return input.tile((1, BLOCK_N)), peaks.tile((1, 1)), totals.tile((1, 1))


def sum_application(input, peaks, totals):
    x = ntl.cast(input, ntl.float32)
    peak = ntl.max(x)
    shift = ntl.where(peak == float("-inf"), 0, peak)  # -inf minus -inf is NaN.
    peaks = peak
    totals = ntl.sum(ntl.exp(x - shift))


def arrangement(input, peaks, totals, output, PARTS, BLOCK_N):
    input, output, totals.other = input.tile((1, BLOCK_N)), output.tile((1, BLOCK_N)), 0
    peaks, totals = (sums.tile((1, PARTS)).expand((-1, input.shape[1])) for sums in (peaks, totals))
    return input, peaks, totals, output


def application(input, peaks, totals, output):
    x, each_peak, each_total = input, peaks, totals
    peak = ntl.max(each_peak)
    output = ntl.exp(x - peak) / ntl.sum(each_total * ntl.exp(each_peak - peak))


@autotune(spaces.SHARED_ROWS)
def launch(input: Tensor, output: Tensor, **config: int) -> None:
    parts = math.ceil(input.shape[1] / config["BLOCK_N"])
    sums = input.new_empty(2, len(input), parts, dtype=torch.float32)
    run(sum_arrangement, sum_application, input, *sums, other=-math.inf, **config)
    config["PARTS"] = 1 << (parts - 1).bit_length()
    run(arrangement, application, input, *sums, output, other=-math.inf, **config)
