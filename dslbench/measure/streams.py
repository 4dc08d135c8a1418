"""The GPU's own record of a call: its kernels, and whether all of them are in its time."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.profiler import DeviceType, ProfilerActivity, profile

from dslbench.measure.accuracy import CheckError
from dslbench.measure.checker import OUTLIVES
from ops.shared.machine.internals import DELAY_KERNEL, delay_device

_DELAY_CYCLES = 10_000_000
_SLACK_MICROSECONDS = 1


def kernels_of(call: Callable[[], object]) -> list[str]:
    """Raise `CheckError` if any runs outside the call's stretch of the current stream.

    The profiler stays attached to the process, and slows every later launch.
    """

    def between_marks() -> None:
        delay_device(_DELAY_CYCLES)
        call()
        delay_device(1)

    events = _events(between_marks)
    marks = [event for event in events if DELAY_KERNEL in event.name]
    own = [event for event in events if DELAY_KERNEL not in event.name]
    for event in own if len(marks) > 1 else ():  # Without the rights to profile there are none.
        opening, closing = marks[0].time_range.end, marks[-1].time_range.start
        if event.device_resource_id == marks[0].device_resource_id:
            late, early = event.time_range.start > closing, False
        else:
            late = event.time_range.end > closing + _SLACK_MICROSECONDS
            early = event.time_range.start < opening - _SLACK_MICROSECONDS
        if early:
            raise CheckError("it works on a stream that does not wait for the current one")
        if late:
            raise CheckError(OUTLIVES)
    return [event.name for event in own]


def bracketed(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, between two marks in the GPU's record."""

    @functools.wraps(function)
    def marking(*args: Any, **kwargs: Any) -> Any:
        delay_device(1)
        try:
            return function(*args, **kwargs)
        finally:
            delay_device(1)

    return marking


def bracketed_share(call: Callable[[], object]) -> float | None:
    """The part of a call's device time that `bracketed` functions take, if it can be profiled."""
    inside, times = False, {False: 0.0, True: 0.0}
    for event in _events(call):
        if DELAY_KERNEL in event.name:
            inside = not inside
        else:
            times[inside] += event.time_range.elapsed_us()
    return times[True] / total if (total := sum(times.values())) else None


def _events(call: Callable[[], object]) -> list[Any]:
    torch.cuda.synchronize()
    with profile(activities=[ProfilerActivity.CUDA], acc_events=True) as profiler:
        call()
        torch.cuda.synchronize()
    events = (event for event in profiler.events() if event.device_type == DeviceType.CUDA)
    return sorted(events, key=lambda event: event.time_range.start)
