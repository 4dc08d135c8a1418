"""Processes beside the worker, each with an environment of its own. They may crash or hang.

Each is forked from a process that has imported PyTorch. It then imports this file before its
environment is set, so nothing here may import a language.
"""

import multiprocessing
import os
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, TypeVar

import torch

import ops
from dslbench.errors import one_line
from dslbench.measure import devices, processes
from dslbench.measure.accuracy import CheckError
from dslbench.results.names import OK, OUT_OF_MEMORY, UNSUPPORTED
from ops.shared.targets import TARGET_VARIABLE, USUAL_TARGET

Result = TypeVar("Result")
Environment = Mapping[str, str | None]
"""None removes a variable."""

ONLY_COMPILING = {
    TARGET_VARIABLE: USUAL_TARGET,
    "CUDA_VISIBLE_DEVICES": "",
    "TRITON_INTERPRET": "0",
}
_ERRORS = {UNSUPPORTED: NotImplementedError, OUT_OF_MEMORY: MemoryError}
_IN_EXCLUSIVE_MODE = "busy or unavailable"  # CUDA's words for cudaErrorDevicesUnavailable.
_FORKS = multiprocessing.get_context("forkserver")


class EndedError(CheckError):
    """The process crashed or hung."""


class Process:
    """It starts on first use, and again once it has ended or its GPU context is spoilt."""

    def __init__(
        self, device: str, added_backends: Sequence[str], environment: Environment
    ) -> None:
        device = device if device == "cpu" else f"cuda:{torch.cuda.current_device()}"
        self._setup = device, added_backends, dict(os.environ), environment
        self._running: tuple[BaseProcess, Connection] | None = None
        self.log = ""
        """What the last call wrote to stderr."""

    def start(self) -> tuple[BaseProcess, Connection]:
        """Wait until it has reached the device."""
        if not self._running:
            _FORKS.set_forkserver_preload(["torch"])  # It would seek ours in the working directory.
            ours, theirs = _FORKS.Pipe()
            process = _FORKS.Process(target=_serve, args=(theirs, *self._setup))
            try:
                process.start()
            except OSError as error:  # A socket's path has at most 107 bytes.
                raise CheckError(f"no process could start by a socket in TMPDIR: {error}") from None
            theirs.close()
            try:
                refusal = ours.recv()
            except EOFError:
                refusal = "it crashed"
            if refusal:
                process.join()
                if _IN_EXCLUSIVE_MODE in refusal:
                    raise NotImplementedError("the GPU takes no further process")
                raise CheckError(f"a further process could not start on this device: {refusal}")
            self._running = process, ours
        return self._running

    def call(self, seconds: float, function: Callable[..., Result], *arguments: Any) -> Result:
        """An error there becomes one here that has the same status and reason."""
        process, connection = self.start()
        with tempfile.NamedTemporaryFile() as log:
            try:
                connection.send((log.name, function, arguments))
                if not connection.poll(seconds):
                    self.stop()
                    raise EndedError(f"it hung: no result in {seconds:.0f} s")
                status, result, usable = connection.recv()
            except (EOFError, ConnectionError):
                process.join(seconds)
                reason = processes.how_it_ended(process.exitcode)
                self.stop()
                raise EndedError(reason) from None
            finally:
                self.log = Path(log.name).read_text(errors="replace")
        if not usable:
            self.stop()
        if status != OK:
            raise _ERRORS.get(status, CheckError)(result)
        return result

    def stop(self) -> None:
        if self._running:
            (process, connection), self._running = self._running, None
            process.kill()
            process.join()
            connection.close()


def _serve(
    connection: Connection,
    device: str,
    added_backends: Sequence[str],
    inherited: Mapping[str, str],
    environment: Environment,
) -> None:
    os.environ.clear()  # It is that of the time when the first such process started.
    os.environ |= inherited
    processes.begin_as_a_child()
    try:
        _reach(device, environment)
    except RuntimeError as error:
        connection.send(one_line(error))
        return
    for path in added_backends:
        ops.add_backend(path)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    connection.send("")
    while True:
        log, function, arguments = connection.recv()
        with open(log, "ab") as file:
            os.dup2(file.fileno(), 2)
        try:
            outcome = OK, function(*arguments)
        except Exception as error:
            from dslbench.measure.faults import status_of

            outcome = status_of(error)
        sys.stderr.flush()
        connection.send((*outcome, devices.usable()))


def _reach(device: str, environment: Environment) -> None:
    devices.prepare(device)
    for name, value in environment.items():
        os.environ.pop(name, None)
        os.environ |= {} if value is None else {name: value}
    tempfile.tempdir = None  # It may have been found under the earlier environment.
    torch.set_num_threads(1)  # Its neighbours have the other cores.
    torch.ones(1, device=device)
