"""Workers that share the devices. Each takes the first errand for which there is memory."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

from dslbench.run.worker import Result, Worker


class _Errand(NamedTuple):
    future: Future
    work: Callable[[Worker], Any]
    size: int


class Crew:
    def __init__(self, workers: Sequence[Worker]) -> None:
        self.workers, self._threads = workers, ThreadPoolExecutor(len(workers))
        # The last to finish is the next to start, so few errands start few processes.
        self._idle = list(workers)
        self._waiting: list[_Errand] = []
        self._free_bytes = 0
        self._changed, self._one_claim = threading.Condition(), threading.Lock()

    def add_memory(self, size: int) -> None:
        with self._changed:
            self._free_bytes += size
            self._changed.notify_all()

    def submit(self, work: Callable[[Worker], Result], size: int = 0) -> Future[Result]:
        """It needs `size` bytes of the memory that was added."""
        future: Future[Result] = Future()
        with self._changed:
            self._waiting.append(_Errand(future, work, size))
            self._changed.notify_all()
        self._threads.submit(self._do_an_errand)
        return future

    @contextlib.contextmanager
    def memory_lent(self, size: int) -> Iterator[None]:
        """To another process. It goes before the errands that wait, or it would never get any."""
        if size:
            with self._one_claim, self._changed:
                self._free_bytes -= size
                self._changed.wait_for(lambda: self._free_bytes >= 0)
        try:
            yield
        finally:
            self.add_memory(size)

    def close(self) -> None:
        with self._changed:
            for errand in self._waiting:
                errand.future.cancel()
            self._changed.notify_all()
        for worker in self.workers:
            worker.abort()
        self._threads.shutdown()
        with ThreadPoolExecutor(len(self.workers)) as threads:
            list(threads.map(Worker.stop, self.workers))

    def _do_an_errand(self) -> None:
        with self._changed:
            while not (errand := next(filter(self._may_start, self._waiting), None)):
                self._changed.wait()
            self._waiting.remove(errand)
            self._free_bytes -= errand.size
            worker = self._idle.pop()
        try:
            if errand.future.set_running_or_notify_cancel():
                errand.future.set_result(errand.work(worker))
        except Exception as error:
            errand.future.set_exception(error)
        finally:
            self._idle.append(worker)
            self.add_memory(errand.size)

    def _may_start(self, errand: _Errand) -> bool:
        return errand.size <= max(self._free_bytes, 0) or errand.future.cancelled()
