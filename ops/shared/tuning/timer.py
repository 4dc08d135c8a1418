"""Device time, with the host kept out of it. The tuner and the benchmarks both use it."""

import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import TypeVar

import torch
from torch.cuda import Event

from ops.shared.machine.internals import delay_device

Name = TypeVar("Name", bound=Hashable)
Entrant = TypeVar("Entrant")
Sample = TypeVar("Sample")

# In clock cycles: from about 1 ms to about a quarter of a second.
_DELAYS = tuple(2_000_000 * 4**step for step in range(5))
# Lines that a kernel has loaded with `evict_last`, as torch.compile's do, outlive a flush of
# four times the cache. On an H100 they made every later backend 12% faster on the same input.
_L2_SIZES_FLUSHED = 16
# Rewritten, they outlive this one too, and make torch.compile's next call 10% slower.
_FLUSHES_AFTER_A_WRITE = 3


class WaitingError(RuntimeError):
    """The call makes the host wait for the GPU."""


def device_times(
    call: Callable[[], object], samples: int, between: Callable[[], object] | None = None
) -> list[float]:
    """The seconds that each of `samples` calls takes on the GPU, with a cold L2 cache.

    Events also count the time for which the GPU waits for the host. So the calls queue up behind
    a delay, and a sample stands only if its call was queued whole before the GPU reached it.
    `between` rewrites the inputs before each call, and is in no time.
    """
    flush_l2 = l2_flusher(after_a_write=between is not None)

    def queued_behind(cycles: int) -> Iterator[tuple[Event, Event]]:
        delay_device(cycles)
        while True:
            start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
            if between:
                between()
            flush_l2()
            start.record()
            call()
            end.record()
            if start.query():
                return
            yield start, end

    times: list[float] = []
    for cycles in _DELAYS:
        while spans := list(itertools.islice(queued_behind(cycles), samples - len(times))):
            torch.cuda.synchronize()
            times += (start.elapsed_time(end) / 1e3 for start, end in spans)
            if len(times) == samples:
                return times
    raise WaitingError("the call waits for the GPU, so its device time cannot be told apart")


def l2_flusher(after_a_write: bool = False) -> Callable[[], object]:
    l2_bytes = torch.cuda.get_device_properties().L2_cache_size
    buffer = torch.empty(_L2_SIZES_FLUSHED * l2_bytes, dtype=torch.uint8, device="cuda")
    count = _FLUSHES_AFTER_A_WRITE if after_a_write else 1
    return lambda: [buffer.zero_() for _ in range(count)]


def take_turns(
    entrants: Mapping[Name, Entrant], measure: Callable[[Entrant], Sample], rounds: int
) -> dict[Name, list[Sample]]:
    """Measure every entrant in each round, so that drift in the clocks meets all of them alike."""
    names = list(entrants)
    samples: dict[Name, list[Sample]] = {name: [] for name in names}
    for turn in range(rounds):
        # Reversing gives each another predecessor, and rotating another place.
        order = names[::-1] if turn % 2 else names
        for place in range(len(order)):
            name = order[(place + turn // 2) % len(order)]
            samples[name].append(measure(entrants[name]))
    return samples
