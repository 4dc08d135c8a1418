"""Who gets a worker, and the spare memory. The workers are stand-ins."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from unittest.mock import Mock

import pytest

from dslbench.run.crew import Crew
from dslbench.run.worker import Worker

PATIENCE = 30


@pytest.fixture
def crew():
    with contextlib.closing(Crew([Worker(Mock(), "cuda:0", 1) for _ in range(2)])) as crew:
        crew.add_memory(10)
        yield crew


def test_an_errand_that_waits_for_memory_keeps_no_worker_idle(crew):
    with crew.memory_lent(5):
        large = [crew.submit(lambda _: "large", 6) for _ in crew.workers]
        assert crew.submit(lambda _: "small", 5).result(PATIENCE) == "small"
        assert not any(one.running() or one.done() for one in large)
    assert [one.result(PATIENCE) for one in large] == ["large"] * 2


def test_another_process_gets_memory_before_the_errands_that_wait(crew):
    def borrow():
        with crew.memory_lent(6):
            order.append("lent")

    order, began, may_end = [], threading.Event(), threading.Event()
    crew.submit(lambda _: began.set() or may_end.wait(PATIENCE), 6)
    began.wait(PATIENCE)
    waiting = crew.submit(lambda _: order.append("errand"), 6)
    with ThreadPoolExecutor(1) as thread:
        borrowing = thread.submit(borrow)
        while crew._free_bytes > 0 and not borrowing.done():
            wait([borrowing], 0.01)
        may_end.set()
    waiting.result(PATIENCE)
    assert order == ["lent", "errand"]


def test_an_error_costs_neither_the_worker_nor_the_memory(crew):
    failing = [crew.submit(lambda _: 1 / 0, 10) for _ in range(3)]
    assert all(isinstance(one.exception(PATIENCE), ZeroDivisionError) for one in failing)


def test_closing_wakes_whoever_waits_for_an_errand(crew):
    """As on Ctrl-C, while a worker loads what the others compile."""
    with crew.memory_lent(10):
        errands = [crew.submit(print, 1) for _ in range(5)]
        crew.close()
    assert not wait(errands, PATIENCE).not_done
    assert all(one.cancelled() for one in errands)
