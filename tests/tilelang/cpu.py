"""Run TileLang's kernels on CPU tensors: g++ compiles the CUDA that it writes for an A100.

Its host function runs unchanged, under the backend's launcher. Only the two functions that it
looks up, to choose the GPU and to start the kernel, are ours.
"""

import contextlib
import ctypes
import functools
import hashlib
import re
import struct
import types
import uuid
from pathlib import Path
from unittest import mock

import tilelang
import torch
import tvm_ffi
from tilelang.backend.module import create_backend_context
from tilelang.engine.lower import host_codegen

from ops.shared import tuning
from ops.tilelang.runtime import TILELANG, compiler, tracing
from ops.toolkit import Resources, interpreting
from tests.cuda import cpu

_HEADER = Path(__file__).parent / "include" / "tl_templates.h"
_A100 = 8, 0
_ARRAY = re.compile(r"^ *\w+ \w+\[\d+\];", re.MULTILINE)
_LAUNCH = type(TILELANG).launch


@contextlib.contextmanager
def on_cpu():
    """Inside, the backend's operators take CPU tensors, each launch with its first candidate."""
    set_device = tvm_ffi.get_global_func("__tvm_set_device")
    _offer("__tvm_set_device", lambda *_: 0)
    try:
        replaced = {"runs_on_cpu": True, "compile": _compile, "launch": _launch}
        with mock.patch.multiple(TILELANG, **replaced), tuning.forced(tuning.likeliest):
            yield
    finally:
        tvm_ffi.register_global_func("__tvm_set_device", set_device, override=True)


def runnable():
    """`on_cpu`, unless there is a GPU."""
    return on_cpu() if interpreting() else contextlib.nullcontext()


def _offer(name, function):
    """A library would free it after Python has ended, and crash. So it is never freed."""
    offered = tvm_ffi.register_global_func(name, function, override=True)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(offered))


def _compile(call, device):
    return _build(*call[:3])


def _launch(kernel, call, device):
    stream = types.SimpleNamespace(cuda_stream=0)
    with mock.patch.object(torch.cuda, "current_stream", return_value=stream):
        return _LAUNCH(TILELANG, kernel, call, torch.device("cuda", 0))


@functools.cache
def _build(function, signature, overlapping):
    program, options = tracing.trace(function, signature, overlapping)
    identity = repr((program.script(show_meta=True), options, tilelang.__version__))
    name = f"{function.__name__}_{hashlib.sha256(identity.encode()).hexdigest()[:32]}"
    library, facts = cpu.BUILT / f"{name}.so", cpu.BUILT / f"{name}.cu"
    if not library.exists():
        _lower(program.with_attr("global_symbol", name), options, library, facts)
    axes, _, source = facts.read_text().partition("\n")
    start = functools.partial(_start, _entry(source, f"{name}_kernel"), axes.split())
    _offer(f"{name}_kernel", start)
    return types.SimpleNamespace(library=library, resources=Resources(name, 1, 0, 0, 0))


def _lower(program, options, library, facts):
    with compiler._lowering(options, _A100) as target:
        made = tilelang.lower(program, target)
        context = create_backend_context(target, None, "auto")
        host = host_codegen(made.host_mod, context)
    (kernel,) = made.device_mod.functions.values()
    cpu.BUILT.mkdir(mode=0o700, exist_ok=True)
    draft = library.with_suffix(f".{uuid.uuid4().hex}.so")
    draft.write_text(
        " ".join(kernel.attrs["tirx.kernel_launch_params"]) + "\n" + made.kernel_source
    )
    draft.replace(facts)
    host.export_library(str(draft))
    draft.replace(library)


def _entry(source, symbol):
    body = cpu._DYNAMIC_SHARED.sub(
        r"auto* \2 = (\1*)emulated::dynamic_shared;", source[source.index('extern "C"') :]
    )
    body = _ARRAY.sub(r"alignas(16) \g<0>", body)  # nvcc keeps them in registers.
    stamp = hashlib.sha256(_HEADER.read_bytes()).hexdigest()
    text = f'#include "{_HEADER}" // {stamp}\n{body}\n#define KERNEL {symbol}\n#include "entry.h"\n'
    entry = ctypes.CDLL(cpu._built(text, str(cpu._scheduler()), *cpu._KERNEL)).entry
    entry.restype = ctypes.c_char_p
    return entry


def _start(entry, axes, *values):
    """The kernel's parameters come first, and then its sizes along `axes`."""
    count = len(values) - len(axes)
    sizes = dict(zip(axes, values[count:], strict=True))
    grid, block = ([sizes.get(f"{of}Idx.{x}", 1) for x in "xyz"] for of in ("block", "thread"))
    if not 0 < min(grid) <= max(grid[1:]) <= 65535:
        raise RuntimeError(f"there is no grid of {grid}")
    rooms = [cpu._aligned(_packed(value)) for value in values[:count]]
    table = (ctypes.c_void_p * count)(*map(ctypes.addressof, rooms))
    shared = sizes.get("tirx.use_dyn_shared_memory", 0)
    launch = struct.pack("10IP", *grid, *block, 1, 1, 1, shared, ctypes.addressof(table))
    if failure := entry(cpu._aligned(launch)):
        raise RuntimeError(failure.decode())
    return 0


def _packed(value):
    if isinstance(value, float):
        return bytes(ctypes.c_float(value))
    return struct.pack("q", value.value if isinstance(value, ctypes.c_void_p) else value)
