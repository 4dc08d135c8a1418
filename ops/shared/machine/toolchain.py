"""What compiles and launches a backend's kernels, and the blocks that intercept any of them.

Triton's launches are caught inside Triton. Those of every other toolchain pass through its `run`.
"""

import contextlib
import functools
import math
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from importlib import import_module
from typing import Any, NamedTuple

import torch
import triton
from triton.runtime.errors import OutOfResources

from ops.shared.machine import internals
from ops.shared.machine.hardware import shared_memory
from ops.shared.machine.internals import Launched

NEEDS_A_GPU = "needs a GPU"
_MOST_THREADS, _REGISTERS = 1024, 65536


class DoesNotFitError(RuntimeError):
    """A kernel needs more than the GPU has. The tuner then takes its next candidate."""


MISFITS = DoesNotFitError, OutOfResources


class Resources(NamedTuple):
    """What one block of a compiled kernel takes of the GPU."""

    name: str
    warps: int
    registers: int
    """Of a thread, as are the spills, which include its stack."""
    spill_bytes: int
    shared_bytes: int


class Toolchain:
    """A backend that Triton does not compile sets `TOOLCHAIN` to an instance of a subclass.

    Its runtime gives every launch to `run`, as a `call` of any type that its own methods read.
    """

    name: str
    sources: tuple[str, ...] = ("*.py",)
    """The backend's files whose change ends the tuner's cached winners."""
    runs_on_cpu = False

    def version(self) -> str:
        raise NotImplementedError(f"{type(self).__name__} must define version")

    def compile(self, call: Any, device: torch.device) -> Any:
        """The kernel, from a cache if it can. Threads call it at once, and it may have no GPU."""
        raise NotImplementedError(f"{type(self).__name__} must define compile")

    def resources(self, kernel: Any, call: Any) -> Resources:
        """It is asked before each launch."""
        raise NotImplementedError(f"{type(self).__name__} must define resources")

    def launch(self, kernel: Any, call: Any, device: torch.device) -> Launched | None:
        """On PyTorch's current stream. A call is planned only if all its launches are returned."""
        raise NotImplementedError(f"{type(self).__name__} must define launch")

    def run(self, call: Any, device: torch.device) -> None:
        """Compile and launch, or do what the tuner or the harness asks instead."""
        (_run_instead.get() or _launch)(self, call, device)


class TritonToolchain(Toolchain):
    """That of a backend which names none. Its kernels need no `run`."""

    name = "triton"
    runs_on_cpu = True

    def version(self) -> str:
        return str(triton.__version__)


_TRITON = TritonToolchain()
_Run = Callable[[Toolchain, Any, torch.device], object]
_run_instead: ContextVar[_Run | None] = ContextVar("run_instead", default=None)


@functools.cache
def toolchain_of(module: str) -> Toolchain:
    """That of the backend which holds this imported module."""
    own = getattr(sys.modules.get(module), "TOOLCHAIN", None)
    if isinstance(own, Toolchain):
        return own
    return toolchain_of(module.rpartition(".")[0]) if "." in module else _TRITON


def can_run(package: str) -> bool:
    """Whether this machine has a device for the backend's kernels."""
    return torch.cuda.is_available() or toolchain_of(import_module(package).__name__).runs_on_cpu


def lacks_its_gpu(toolchain: Toolchain) -> bool:
    """Whether this process runs kernels on the CPU, which those of `toolchain` cannot."""
    return internals.interpreting() and not (toolchain.runs_on_cpu or internals.compiling.get())


def excess(misfit: Exception) -> str:
    if isinstance(misfit, OutOfResources):
        return f"{misfit.name} of {misfit.required}, with a limit of {misfit.limit}"
    return str(misfit)


def _fitting(toolchain: Toolchain, call: Any, device: torch.device) -> tuple[Any, Resources]:
    kernel = toolchain.compile(call, device)
    taken = toolchain.resources(kernel, call)
    # Registers are dealt in eights, to four warps at a time.
    registers = 8 * math.ceil(taken.registers / 8) * 128 * math.ceil(taken.warps / 4)
    for name, needed, limit in (
        ("shared memory", taken.shared_bytes, shared_memory(device)),
        ("threads", 32 * taken.warps, _MOST_THREADS),
        ("registers", registers, _REGISTERS),
    ):
        if needed > limit:
            raise DoesNotFitError(f"{name} of {needed}, with a limit of {limit}")
    return kernel, taken


def _launch(toolchain: Toolchain, call: Any, device: torch.device) -> Launched | None:
    return toolchain.launch(_fitting(toolchain, call, device)[0], call, device)


@contextlib.contextmanager
def _intercepted(run: _Run | None) -> Iterator[None]:
    """In this thread alone."""
    token = _run_instead.set(run)
    try:
        yield
    finally:
        _run_instead.reset(token)


@contextlib.contextmanager
def ordinary_launches() -> Iterator[None]:
    """Inside one of the blocks below, as if there were none."""
    with internals.ordinary_launches(), _intercepted(None):
        yield


@contextlib.contextmanager
def compile_only() -> Iterator[None]:
    """Turn launches into compilations, side by side. One that fails raises once it is launched."""

    def compile_instead(toolchain: Toolchain, call: Any, device: torch.device) -> None:
        pool.submit(toolchain.compile, call, device)

    pool = ThreadPoolExecutor(os.cpu_count())
    with internals.compile_only(), pool, _intercepted(compile_instead):
        yield


@contextlib.contextmanager
def recorded_launches(steps: list[Any]) -> Iterator[None]:
    """Add each launch to `steps`, or None for one that cannot be repeated."""
    with internals.recorded_launches(steps), _intercepted(lambda *run: steps.append(_launch(*run))):
        yield


@contextlib.contextmanager
def kernels_used(launching: bool) -> Iterator[list[Callable[[], Resources]]]:
    """Yields a list. Afterwards it can tell the resources of each distinct kernel of the block.

    Unless `launching`, they are only compiled, and fail as loading them on the absent GPU would.
    """
    found: dict[Resources, None] = {}

    def note(toolchain: Toolchain, call: Any, device: torch.device) -> None:
        kernel, taken = _fitting(toolchain, call, device)
        found[taken] = None
        if launching:
            toolchain.launch(kernel, call, device)

    readers: list[Callable[[], Resources]] = []
    in_triton = internals.launched_kernels if launching else internals.held_to_limits
    with in_triton() as kernels, _intercepted(note):
        yield readers
    # Triton's take a process each to read, and `check --target` wants only their number.
    distinct = {kernel.hash: kernel for kernel in kernels}.values()
    readers += (functools.partial(_of_triton, kernel) for kernel in distinct)
    readers += (functools.partial(Resources._make, taken) for taken in found)


def _of_triton(kernel: Any) -> Resources:
    return Resources(**internals.resources(kernel))
