"""The process that runs the cases, so that a crash or a hang in one does not end the run."""

import gc
import multiprocessing
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from dslbench.measure.processes import how_it_ended
from dslbench.measure.settings import Scope
from dslbench.options.flags import DEFAULT_TIMEOUT
from dslbench.results.names import FAILED
from dslbench.results.records import Record
from dslbench.run.server import serve

Result = TypeVar("Result")

_SECONDS_TO_EXIT = 30


class FaultError(Exception):
    """A call that gave no result. `culprit` is the key whose turn it was, if it was anyone's."""

    def __init__(self, status: str, reason: str, culprit: str | None) -> None:
        super().__init__(reason)
        self.status, self.reason, self.culprit = status, reason, culprit


class Worker:
    """Starts on first use, and again once it has died or been stopped."""

    def __init__(
        self, scope: Scope, device: str, timeout: int, target: str = "", niceness: int = 0
    ) -> None:
        self.device, self.target = device, target
        """With a target it sees no GPU, and compiles for that one instead of interpreting."""
        self._scope, self._timeout, self._niceness = scope, timeout, niceness
        # Starting, downloading and making the inputs are no backend's doing.
        self._between_turns = max(timeout, DEFAULT_TIMEOUT)
        self._running: tuple[BaseProcess, Connection] | None = None
        self._busy = self._aborted = False
        self._starting = threading.Lock()

    @property
    def pid(self) -> int | None:
        return self._running[0].pid if self._running else None

    def start(self) -> None:
        """Ahead of the first call. It does not wait."""
        self._claim()

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        process, connection = self._claim()
        culprit = None
        try:
            connection.send((function, arguments))
            while connection.poll(patience := self._timeout if culprit else self._between_turns):
                match connection.recv():
                    case "turn", key:
                        culprit = key
                    case "result", result:
                        self._busy = False
                        return result
                    case "error", status, reason, usable:
                        if not usable:
                            self.stop()
                        raise FaultError(status, reason, culprit)
            process.kill()
            reason = f"it hung: no progress in {patience} s (--timeout)"
        except (EOFError, ConnectionError):
            process.join(_SECONDS_TO_EXIT)
            reason = how_it_ended(process.exitcode)
        self.stop()
        raise FaultError(FAILED, reason, culprit)

    def complete(self, fill: Callable[[list[Record]], None], entries: list[Record]) -> list[Record]:
        return self.call(_completed, fill, entries, self.device != "cpu")

    def stop(self) -> None:
        if self._running:
            (process, connection), self._running = self._running, None
            connection.close()
            process.join(_SECONDS_TO_EXIT)
            process.kill()
            process.join()

    def abort(self) -> None:
        """End the call in progress, and refuse any later one. Any thread may call this."""
        with self._starting:
            self._aborted = True
            if (running := self._running) and self._busy:
                running[0].kill()

    def _claim(self) -> tuple[BaseProcess, Connection]:
        with self._starting:
            if self._aborted:
                raise InterruptedError("the run has ended")
            self._busy = True
            if self._running and self._running[0].is_alive():
                return self._running
            spawn = multiprocessing.get_context("spawn")  # CUDA does not survive a fork.
            ours, theirs = spawn.Pipe()
            setup = theirs, self.device, self.target, self._niceness
            process = spawn.Process(target=serve, args=setup)
            process.start()
            ours.send(self._scope)
            theirs.close()
            self._running = process, ours
            return self._running


def _completed(
    fill: Callable[[list[Record]], None], entries: list[Record], on_a_gpu: bool
) -> list[Record]:
    if on_a_gpu:
        gc.collect()  # An earlier job's errors hold its tensors in circles.
    fill(entries)
    return entries
