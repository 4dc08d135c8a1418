"""Triton's launches. A DSL that is built on Triton keeps its kernel objects to itself."""

import ast
import contextlib
import functools
import gc
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any, NamedTuple

import torch
import triton
from triton.runtime.errors import OutOfResources

from ops.shared.targets import absent_gpu

compiling: ContextVar[bool] = ContextVar("compiling", default=False)

_run = triton.JITFunction.run
_run_instead: ContextVar[Callable[..., Any] | None] = ContextVar("run_instead", default=None)
_overlapping: ContextVar[bool] = ContextVar("overlapping", default=False)
_hasty: ContextVar[bool] = ContextVar("hasty", default=False)
_knobs = triton.knobs.runtime

_LET_THE_NEXT_START = "triton.language.extra.cuda.gdc_launch_dependents()"
_WAIT = "triton.language.extra.cuda.gdc_wait()"


class Launched(NamedTuple):
    """`start(*grid, stream, *arguments)` repeats it. An address may stand for a tensor."""

    start: Callable[..., Any]
    grid: tuple[int, ...]
    arguments: tuple[Any, ...]


class Address(int):
    """All that the launcher asks of a descriptor's tensor."""

    data_ptr = int.__int__


def allow_interception() -> None:
    """Triton's public hooks give only a kernel's name, and cannot stand in for its launch."""

    def run(function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if overlapping() and "triton" in function.__globals__:
            function, kwargs["launch_pdl"] = _following(function), True
        if _hasty.get():
            kwargs["sanitize_overflow"] = False
        return (_run_instead.get() or _run)(function, *args, **kwargs)

    triton.JITFunction.run = run


@contextlib.contextmanager
def compiled_in_haste() -> Iterator[None]:
    """The same machine code, up to a third sooner. No compilation in here may be timed.

    Triton writes a check for each integer operation, and deletes them all unless it debugs.
    Its cache would also keep each kernel's intermediate forms, which take gigabytes in one run.
    """
    token = _hasty.set(not _knobs.debug)
    compilation = triton.knobs.compilation
    kept, compilation.store_binary_only = compilation.store_binary_only, _hasty.get()
    try:
        yield
    finally:
        compilation.store_binary_only = kept
        _hasty.reset(token)


def launches_are_watched() -> bool:
    """By one of the blocks below, or by a hook such as a profiler's."""
    hook = _knobs.launch_enter_hook
    return bool(_run_instead.get() or overlapping() or getattr(hook, "calls", hook))


def stream_getter() -> Callable[[int], int]:
    """From a GPU's index to the handle of its current stream, with no object made for it.

    Triton's driver hands out the same function, but needs a C compiler to start.
    """
    return torch._C._cuda_getCurrentRawStream


@contextlib.contextmanager
def _intercepted(run: Callable[..., Any] | None, compiles: bool = False) -> Iterator[None]:
    """In this thread alone."""
    tokens = _run_instead.set(run), compiling.set(compiles)
    try:
        yield
    finally:
        for token in tokens:
            token.var.reset(token)  # type: ignore[arg-type]


@contextlib.contextmanager
def ordinary_launches() -> Iterator[None]:
    """Inside one of the blocks below, as if there were none."""
    with _intercepted(None), dependent_launches(False):
        yield


@contextlib.contextmanager
def compile_only() -> Iterator[list[Any]]:
    """Turn kernel launches into compilations, which run side by side.

    Yields a list. Afterwards it holds each launch's kernel, or None if that did not compile.
    """
    kernels: list[Any] = []

    def compile_instead(*args: Any, warmup: bool, **kwargs: Any) -> Any:
        kernels.append(_run(*args, warmup=True, **kwargs))
        return kernels[-1]

    # On Python 3.11.7, a collection inside `ast.parse` lets another thread's parse spoil it.
    collecting = gc.isenabled()
    gc.disable()
    try:
        # A kernel that does not compile raises again when it is launched.
        with (
            _intercepted(compile_instead, compiles=True),
            ThreadPoolExecutor(os.cpu_count()) as pool,
            triton.AsyncCompileMode(pool, ignore_errors=True),
        ):
            yield kernels
        kernels[:] = [k.kernel if isinstance(k, triton.FutureKernel) else k for k in kernels]
    finally:
        if collecting:
            gc.enable()


@contextlib.contextmanager
def held_to_limits() -> Iterator[list[Any]]:
    """Turn launches into compilations, which fail as loading them on the absent GPU would.

    Triton makes these comparisons only as it loads a kernel. Yields the kernels that fit.
    """
    kernels: list[Any] = []

    def compile_instead(*args: Any, warmup: bool, **kwargs: Any) -> Any:
        kernel = _run(*args, warmup=True, **kwargs)
        for needed, limit, name in (
            (kernel.metadata.shared, absent_gpu().shared_bytes, "shared memory"),
            (getattr(kernel.metadata, "tmem_size", 0) or 0, 512, "tensor memory"),
            (32 * kernel.metadata.num_warps, 1024, "threads"),
        ):
            if needed > limit:
                raise OutOfResources(needed, limit, name)
        kernels.append(kernel)
        return kernel

    with _intercepted(compile_instead, compiles=True):
        yield kernels


@contextlib.contextmanager
def launched_kernels() -> Iterator[list[Any]]:
    """Collect the compiled kernel of each launch."""
    kernels: list[Any] = []

    def run_and_keep(*args: Any, **kwargs: Any) -> Any:
        kernels.append(_run(*args, **kwargs))
        return kernels[-1]

    with _intercepted(run_and_keep):
        yield kernels


def recorded_launches(steps: list[Any]) -> contextlib.AbstractContextManager[None]:
    """Add each launch to `steps`, as its compiled kernel's own launcher takes it."""

    def run_and_keep(function: Any, *args: Any, grid: Any, **kwargs: Any) -> Any:
        kernel = _run(function, *args, grid=grid, **kwargs)
        own = {name: value for name, value in kwargs.items() if name in function.arg_names}
        (bound := function.signature.bind(*args, **own)).apply_defaults()
        sizes = *(grid(bound.arguments) if callable(grid) else grid), 1, 1
        no_hooks = None, None, None
        arguments = kernel.function, kernel.packed_metadata, *no_hooks, *bound.arguments.values()
        steps.append(Launched(kernel.run, sizes[:3], arguments))
        return kernel

    return _intercepted(run_and_keep)


@contextlib.contextmanager
def dependent_launches(enabled: bool = True) -> Iterator[None]:
    """Each kernel starts while the one before it runs, and waits for that before its first line.

    One that calls `gdc_wait` itself waits there instead. A product of a few rows reads `mat2`
    before that, so no kernel of the block may write it. It needs Hopper.
    """
    token = _overlapping.set(enabled)
    try:
        yield
    finally:
        _overlapping.reset(token)


def overlapping() -> bool:
    """Whether a kernel that is launched now starts before the one before it has ended."""
    return _overlapping.get()


@functools.cache
def _following(function: Any) -> Any:
    twin = type(function)(
        function.fn,
        do_not_specialize=function.do_not_specialize,
        do_not_specialize_on_alignment=function.do_not_specialize_on_alignment,
    )
    tree = function.parse()
    opening = [_LET_THE_NEXT_START] if "gdc_wait" in function.src else [_LET_THE_NEXT_START, _WAIT]
    tree.body[0].body[:0] = ast.parse("\n".join(opening)).body
    twin._unsafe_update_src(ast.unparse(tree))
    return twin


def resources(kernel: Any) -> dict[str, Any]:
    """What a compiled kernel takes of the GPU. Triton counts registers only once it has run."""
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(kernel.asm["cubin"])
        file.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", file.name]
        usage = dict(re.findall(r"(\w+):(\d+)", subprocess.check_output(command, text=True)))
    return {
        "name": kernel.name,
        "warps": kernel.metadata.num_warps,
        "registers": int(usage["REG"]),
        "spill_bytes": int(usage["STACK"]) + int(usage["LOCAL"]),
        "shared_bytes": kernel.metadata.shared,
    }
