import time
import types
from collections import Counter
from unittest.mock import Mock

import pytest
import torch

from ops.shared.tuning import timer

KERNEL_SECONDS = 20e-6


class Stream:
    """A GPU's queue in simulated time: work starts once it is queued and the GPU is free."""

    def __init__(self):
        self.host = self.device = 0.0

    def queue(self, seconds):
        self.device = max(self.device, self.host) + seconds

    def synchronize(self):
        self.host = max(self.host, self.device)

    def event(self, enable_timing):
        def record():
            self.queue(0)
            event.time = self.device

        event = types.SimpleNamespace(
            record=record,
            query=lambda: event.time <= self.host,
            elapsed_time=lambda end: 1e3 * (end.time - event.time),
        )
        return event


@pytest.fixture
def stream(monkeypatch):
    stream = Stream()
    monkeypatch.setattr(torch.cuda, "Event", stream.event)
    monkeypatch.setattr(torch.cuda, "synchronize", stream.synchronize)
    monkeypatch.setattr(timer, "delay_device", lambda cycles: stream.queue(cycles / 2e9))
    monkeypatch.setattr(timer, "l2_flusher", lambda **_: lambda: stream.queue(80e-6))
    return stream


@pytest.mark.parametrize("pause", [0, 1e-3, 30e-3, 0.2])
def test_a_pause_on_the_host_does_not_change_the_figure(stream, pause):
    def call():
        stream.queue(KERNEL_SECONDS / 2)
        stream.host += pause
        stream.queue(KERNEL_SECONDS / 2)

    assert timer.device_times(call, 10) == pytest.approx([KERNEL_SECONDS] * 10)


def test_a_quick_host_queues_all_samples_behind_one_delay(stream):
    times = timer.device_times(lambda: stream.queue(KERNEL_SECONDS), 4, lambda: stream.queue(1e-5))
    assert times == pytest.approx([KERNEL_SECONDS] * 4)
    assert stream.host == pytest.approx(1e-3 + 4 * (1e-5 + 80e-6 + KERNEL_SECONDS))


def test_a_call_that_waits_for_the_gpu_gets_no_figure(stream):
    with pytest.raises(RuntimeError, match="waits for the GPU"):
        timer.device_times(stream.synchronize, 10)
    assert stream.host < 1  # Simulated seconds, which `moe` spends over a hundred times.


@pytest.mark.gpu
def test_a_real_pause_stays_out_of_the_figure():
    x, pause = torch.zeros(1024, device="cuda"), 0.05

    def call():
        x.add_(1)
        time.sleep(pause)
        x.add_(1)

    call()
    assert min(timer.device_times(call, 3)) < pause / 10


def test_entrants_take_turns_in_every_place():
    order = []
    samples = timer.take_turns({name: name for name in "abc"}, order.append, 6)
    assert {name: len(rounds) for name, rounds in samples.items()} == {"a": 6, "b": 6, "c": 6}
    assert set(Counter((place % 3, name) for place, name in enumerate(order)).values()) == {2}


def test_a_write_between_samples_is_followed_by_a_longer_flush(monkeypatch):
    flushes = []
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda: Mock(L2_cache_size=1))
    monkeypatch.setattr(torch, "empty", lambda size, **_: Mock(zero_=lambda: flushes.append(size)))
    timer.l2_flusher(after_a_write=True)()
    assert sum(flushes) == 48
