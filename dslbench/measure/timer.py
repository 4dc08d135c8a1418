"""One turn at each clock, in seconds. `between` runs before each call, and is in no time."""

import time
from collections.abc import Callable

import torch

from dslbench.measure import devices
from ops.shared.tuning.timer import device_times, l2_flusher

Call = Callable[[], object]

SAMPLES = 5
_HOST_CALLS = 20


def on_the_device(call: Call, between: Call) -> list[float]:
    return device_times(call, SAMPLES, between)


def elapsed(call: Call, between: Call) -> list[float]:
    """By the wall clock, from an idle GPU with a cold L2 cache until it is idle again."""
    flush_l2 = l2_flusher(after_a_write=True)
    return [wall_seconds(call, "cuda", between, flush_l2) for _ in range(SAMPLES)]


def interpreted(call: Call, between: Call) -> list[float]:
    """Two calls, so that the inputs change once in the same memory."""
    return [wall_seconds(call, "cpu", between) for _ in range(2)]


def on_the_host(call: Call, between: Call) -> list[float]:
    """The time to queue one call."""
    between()
    torch.cuda.synchronize()
    started = time.perf_counter()
    for _ in range(_HOST_CALLS):
        call()
    return [(time.perf_counter() - started) / _HOST_CALLS]


def wall_seconds(call: Call, device: str, *beforehand: Call) -> float:
    for step in beforehand:
        step()
    devices.synchronize(device)
    started = time.perf_counter()
    call()
    devices.synchronize(device)
    return time.perf_counter() - started


def peak_bytes(call: Call) -> int:
    """The most GPU memory that a call holds at once, its output included."""
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    call()
    return torch.cuda.max_memory_allocated() - before
