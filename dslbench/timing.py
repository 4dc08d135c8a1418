"""The times in the tables."""

import functools
import statistics
import time
from collections.abc import Callable, Mapping

import torch
from torch.profiler import DeviceType, ProfilerActivity, profile

from dslbench import blame, devices
from dslbench.results import Record
from ops.shared.tuning.timer import Sample, WaitingError, device_times, l2_flusher, take_turns

Call = Callable[[], object]
Samples = list[list[float]]

SAMPLES = 15
_HOST_CALLS = 20


def time_calls(
    calls: Mapping[str, Call], device: str, rounds: int, overheads: bool = True
) -> dict[str, Record]:
    """Each call's samples, in seconds by round. A GPU's `overheads` are host time and kernels."""
    if device == "cpu":
        once = _in_turns(calls, lambda call: wall_seconds(call, device), 1)
        return {name: {"samples": [seconds]} for name, seconds in once.items()}
    measured = _in_rounds(calls, device_times, rounds)
    times: dict[str, Record] = {name: {"samples": samples} for name, samples in measured.items()}
    if overheads:
        for name, seconds in _in_turns(calls, _host_seconds, rounds).items():
            times[name]["host_seconds"] = statistics.median(seconds)
        for name, (kernels,) in _in_turns(calls, _kernels, 1).items():
            times[name]["kernels"] = kernels
    return times


def time_elapsed(calls: Mapping[str, Call], rounds: int) -> dict[str, Samples]:
    """By the wall clock, from an idle GPU with a cold L2 cache until it is idle again."""
    flush_l2 = l2_flusher()

    def sample(call: Call) -> float:
        flush_l2()
        return wall_seconds(call, "cuda")

    return _in_rounds(calls, lambda call, samples: [sample(call) for _ in range(samples)], rounds)


def waits(call: Call) -> bool:
    """Whether the call makes the host wait for the GPU, and so has no device time."""
    try:
        device_times(call, SAMPLES)  # One call may fit the GPU's queue where a round does not.
    except WaitingError:
        return True
    return False


def _in_rounds(
    calls: Mapping[str, Call], sample: Callable[[Call, int], list[float]], rounds: int
) -> dict[str, Samples]:
    measured = _in_turns(calls, lambda call: sample(call, SAMPLES), 1 + rounds)
    return {  # The first round is the warm-up.
        name: [[round(seconds, 9) for seconds in turn] for turn in turns[1:]]
        for name, turns in measured.items()
    }


def _in_turns(
    calls: Mapping[str, Call], measure: Callable[[Call], Sample], rounds: int
) -> dict[str, list[Sample]]:
    def turn(key: str) -> Sample:
        with blame.turn_of(key):
            return measure(calls[key])

    return take_turns({key: key for key in calls}, turn, rounds)


def wall_seconds(call: Call, device: str) -> float:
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


@functools.cache
def ceilings(dtype: torch.dtype) -> dict[str, float]:
    """The best that this GPU does on a large copy, and on a large product through cuBLAS."""

    def flops_per_second(side: int) -> float:
        matrix = torch.randn(side, side, dtype=dtype, device="cuda")
        return 2 * side**3 / _seconds(lambda: matrix @ matrix)

    return {
        "bytes_per_second": bandwidth(),
        "flops_per_second": max(map(flops_per_second, (4096, 8192))),
    }


@functools.cache
def bandwidth() -> float:
    """The bytes per second that a 1 GiB copy reads and writes."""
    return 2**31 / _seconds(copy_of(2**31))


def copy_of(moved_bytes: int) -> Call:
    """A copy that reads plus writes `moved_bytes`."""
    return torch.randn(moved_bytes // 8, device="cuda").clone


def _seconds(call: Call) -> float:
    call()
    return statistics.median(device_times(call, SAMPLES))


def _host_seconds(call: Call) -> float:
    """The time to queue one call."""
    torch.cuda.synchronize()
    started = time.perf_counter()
    for _ in range(_HOST_CALLS):
        call()
    return (time.perf_counter() - started) / _HOST_CALLS


def _kernels(call: Call) -> list[str]:
    with profile(activities=[ProfilerActivity.CUDA], acc_events=True) as profiler:
        call()
        torch.cuda.synchronize()
    return [event.name for event in profiler.events() if event.device_type == DeviceType.CUDA]
