"""The most that this GPU can do, and so the least time that a case can take."""

import functools
import statistics
from collections.abc import Callable

import torch

from ops.shared.tuning.timer import device_times

MARGIN = 1.5
"""By which an honest kernel may beat a ceiling: the L2 cache holds some of what it writes."""
_SAMPLES = 15


def least_seconds(moved_bytes: float, flops: float) -> float:
    """A float32 product may be made of 16-bit ones, so theirs is the ceiling of all."""
    return max(moved_bytes / bandwidth(), flops / peak_flops(torch.float16))


@functools.cache
def peak_flops(dtype: torch.dtype) -> float:
    """In a second, on a large product through cuBLAS."""

    def flops_per_second(side: int) -> float:
        matrix = torch.randn(side, side, dtype=dtype, device="cuda")
        return 2 * side**3 / _seconds(lambda: matrix @ matrix)

    return max(map(flops_per_second, (4096, 8192)))


@functools.cache
def bandwidth() -> float:
    """The bytes per second that a 1 GiB copy reads and writes."""
    return 2**31 / _seconds(copy_of(2**31))


def copy_of(moved_bytes: int) -> Callable[[], object]:
    """A copy that reads plus writes `moved_bytes`."""
    return torch.randn(moved_bytes // 8, device="cuda").clone


def _seconds(call: Callable[[], object]) -> float:
    call()
    return statistics.median(device_times(call, _SAMPLES))
