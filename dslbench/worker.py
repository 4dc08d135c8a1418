"""The process that runs the cases, so that a crash in one does not end the run."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

from dslbench import devices, outside
from dslbench.settings import Scope
from ops.shared.tuning import BUDGET_VARIABLE, RETUNE_VARIABLE

Result = TypeVar("Result")


class Worker:
    """Starts on first use, and again after `stop`."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._pool: ProcessPoolExecutor | None = None

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        if self._pool is None:
            spawn = multiprocessing.get_context("spawn")  # CUDA does not survive a fork.
            self._pool = ProcessPoolExecutor(1, spawn, _prepare, (self._scope,))
        return self._pool.submit(function, *arguments).result()

    def stop(self) -> None:
        if self._pool is not None:
            self._pool.shutdown()
            self._pool = None


def _prepare(scope: Scope) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # On Ctrl-C, end at once and in silence.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    os.dup2(2, 1)  # Whatever a library prints is a log.
    os.environ[BUDGET_VARIABLE] = str(scope.tuning_budget)
    os.environ[RETUNE_VARIABLE] = str(int(scope.retune))
    devices.prepare(scope.device)
    outside.bring(scope.added_backends, scope.operator_files)


def _end_with_parent() -> None:
    """An orphan would hold on to the GPU."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGKILL)
