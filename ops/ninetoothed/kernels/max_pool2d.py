import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def arrangement(input, output, window, stride, padding, BLOCK_N):
    padded = input.pad(((0, 0), (0, 0), *((size, 0) for size in padding)))
    windows = padded.tile((1, 1, *window), (-1, -1, *stride))
    windows.shape = output.shape  # Those at the far edge hang over it.
    taps = windows.ravel().flatten(end_dim=4).flatten(start_dim=1).tile((BLOCK_N, 1)).tile((1, -1))
    taps.dtype = taps.dtype.squeeze(0)
    return taps, output.flatten().unsqueeze(1).tile((BLOCK_N, 1))


def application(input, output):
    peak = ntl.full(output.shape, float("-inf"), ntl.float32)
    for tap in range(input.shape[0]):
        value = ntl.cast(input[tap], ntl.float32)
        peak = ntl.where((value > peak) | (value != value), value, peak)
    output = peak


@autotune(spaces.POOLING)
def launch(
    input: Tensor, output: Tensor, window: tuple, stride: tuple, padding: tuple, **config: int
) -> None:
    geometry = {"window": window, "stride": stride, "padding": padding}
    run(arrangement, application, input, output, other=float("-inf"), **geometry, **config)
