"""The times in the tables."""

import functools
import statistics
import time
from collections.abc import Callable, Mapping

import torch
from torch.profiler import DeviceType, ProfilerActivity, profile

from dslbench.measure import blame, devices
from dslbench.results.records import Rounds
from ops.shared.tuning.timer import Sample, WaitingError, device_times, l2_flusher, take_turns

Call = Callable[[], object]

Calls = Mapping[str, Call]

SAMPLES = 15
_HOST_CALLS = 20


def device_rounds(calls: Calls, device: str, rounds: int) -> dict[str, Rounds]:
    """The interpreter gets one sample, by the wall clock."""
    if device == "cpu":
        return _in_turns(calls, lambda call: [wall_seconds(call, device)], 1)
    return _in_rounds(calls, device_times, rounds)


def host_seconds(calls: Calls, rounds: int) -> dict[str, float]:
    """The time to queue each call."""
    measured = _in_turns(calls, _host_seconds, rounds)
    return {name: statistics.median(seconds) for name, seconds in measured.items()}


def kernel_names(calls: Calls) -> dict[str, list[str]]:
    return {name: kernels for name, (kernels,) in _in_turns(calls, _kernels, 1).items()}


def elapsed_rounds(calls: Calls, rounds: int) -> dict[str, Rounds]:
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


def _in_rounds(calls: Calls, sample: Callable[[Call, int], list], rounds: int) -> dict[str, Rounds]:
    measured = _in_turns(calls, lambda call: sample(call, SAMPLES), 1 + rounds)
    return {  # The first round is the warm-up.
        name: [[round(seconds, 9) for seconds in turn] for turn in turns[1:]]
        for name, turns in measured.items()
    }


def _in_turns(calls: Calls, measure: Callable[[Call], Sample], rounds: int) -> dict[str, list]:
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
def peak_flops(dtype: torch.dtype) -> float:
    """The best that this GPU does in a second on a large product, through cuBLAS."""

    def flops_per_second(side: int) -> float:
        matrix = torch.randn(side, side, dtype=dtype, device="cuda")
        return 2 * side**3 / _seconds(lambda: matrix @ matrix)

    return max(map(flops_per_second, (4096, 8192)))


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
