"""Run the CUDA backend's kernels on CPU tensors: g++ compiles them, and `scheduler.cpp` runs them.

A header in `stand_ins/` takes the place of the backend's header of that name, which is how inline
PTX is emulated.
"""

import contextlib
import ctypes
import functools
import hashlib
import itertools
import math
import os
import re
import struct
import subprocess
import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import torch
from torch import Tensor

from ops.cuda.runtime import NVRTC, TensorMap
from ops.cuda.runtime.arguments import TENSOR_MAP, TYPES, flattened
from ops.cuda.runtime.compiler import INCLUDE, CompileError
from ops.toolkit import Launched, Resources, capability, interpreting

HERE = Path(__file__).parent
BUILT = Path(tempfile.gettempdir()) / f"dslbench-cuda-on-cpu-{os.getuid()}"

_COMMON = "g++", "-std=c++20", "-shared", "-fPIC", "-U_FORTIFY_SOURCE", f"-I{HERE / 'include'}"
_KERNEL = (
    *("-O1", "-w", "-fno-strict-aliasing", "-fvisibility=hidden", "-fno-exceptions"),
    *("-fsanitize=alignment,bounds", "-nodefaultlibs", "-lgcc", "-lm", "-lc"),
)
_DYNAMIC_SHARED = re.compile(
    r"extern __shared__ (?:(?:__align__|alignas)\(\w+\) )?(.+?) (\w+)\[\];", re.MULTILINE
)
_SCALARS = {"bool": "?", "float": "f", "double": "d", "int": "i", "unsigned int": "i"}
_ELEMENTS = TYPES | {
    torch.float16: "__half",
    torch.bfloat16: "__nv_bfloat16",
    torch.float64: "double",
    torch.int16: "short int",
    torch.int64: "long int",
}


class _Parameter(ctypes.Structure):
    _fields_ = ("size", ctypes.c_long), ("alignment", ctypes.c_long), ("type", ctypes.c_char_p)


@dataclass(eq=False)
class Library:
    instance: str
    entry: object
    parameters: tuple[str, ...]
    types: tuple[str, ...]


@contextlib.contextmanager
def on_cpu(toolchain=NVRTC):
    """Inside, the operators of the backend, or of a copy's `toolchain`, take CPU tensors."""
    replaced = {"compile": _compile, "resources": _resources, "launch": _launch}
    with mock.patch.multiple(toolchain, runs_on_cpu=True, **replaced):
        yield


def runnable():
    """`on_cpu`, unless there is a GPU."""
    return on_cpu() if interpreting() else contextlib.nullcontext()


def _compile(call, device):
    major, minor = capability(device)
    return _library(call.source, call.instance, 100 * major + 10 * minor)


def _resources(library, call):
    return Resources(call.instance, math.ceil(math.prod(call.block) / 32), 0, 0, call.shared)


@functools.cache
def _library(source, instance, architecture):
    text = f'#include "device.h"\n{_inlined(source, set())}'
    text += f'\n#define KERNEL {instance}\n#include "entry.h"\n'
    path = _built(text, str(_scheduler()), *_KERNEL, f"-D__CUDA_ARCH__={architecture}")
    library = ctypes.CDLL(path)
    library.entry.restype = ctypes.c_char_p
    library.entry_parameters.restype = ctypes.POINTER(_Parameter)
    described = list(itertools.takewhile(lambda one: one.size, library.entry_parameters()))
    types = tuple(re.search(r"T = (.*)\]", one.type.decode())[1] for one in described)
    return Library(instance, library.entry, tuple(map(_format, described, types)), types)


def _format(parameter, type):
    if parameter.alignment >= 64:
        return TENSOR_MAP
    if type.endswith("*") or type in ("long int", "long unsigned int", "long long int"):
        return "q"
    return _SCALARS.get(type) or f"{parameter.size // 8}q"


def _inlined(file, seen):
    if file in seen:
        return ""
    seen.add(file)
    stand_in = HERE / "stand_ins" / file.name
    read = stand_in if stand_in.exists() else file
    text = _DYNAMIC_SHARED.sub(r"auto* \2 = (\1*)emulated::dynamic_shared;", read.read_text())

    def included(found):
        # A stand-in includes what the real header can, or else a header beside itself.
        header = (file.parent / found[1]).resolve()
        inner = _inlined(header if header.exists() else read.parent / found[1], seen)
        line = text.count("\n", 0, found.end()) + 2
        return f'{inner}\n#line {line} "{read}"'

    return f'#line 1 "{read}"\n' + INCLUDE.sub(included, text).replace("#pragma once", "")


@functools.cache
def _scheduler():
    return _built((HERE / "scheduler.cpp").read_text(), "-O2", "-pthread")


def _built(text, *options):
    headers = [path.read_text() for path in sorted((HERE / "include").iterdir())]
    path = BUILT / f"{hashlib.sha256(repr((text, options, headers)).encode()).hexdigest()[:32]}.so"
    if not path.exists():
        BUILT.mkdir(mode=0o700, exist_ok=True)
        draft = path.with_suffix(f".{uuid.uuid4().hex}.tmp")
        command = *_COMMON, "-o", draft, "-xc++", "-", "-xnone", *options
        done = subprocess.run(command, input=text, capture_output=True, text=True)
        if done.returncode:
            raise CompileError(done.stderr)
        draft.replace(path)
    return path


def _launch(library, call, device):
    _check_types(library, call)
    fields = flattened(call.instance, library.parameters, call.arguments)
    launched = Launched(
        _starter(library, call.cluster), call.grid, (call.block, call.shared, *fields)
    )
    launched.start(*call.grid, 0, *launched.arguments)
    return launched


@functools.cache  # Two records of a plan must hold the same object.
def _starter(library, cluster):
    return functools.partial(_start, library, cluster)


def _start(library, cluster, x, y, z, stream, block, shared, *fields):
    limits = zip((x, y, z), (2**31 - 1, 65535, 65535), cluster, strict=True)
    if not all(0 < size <= most and size % step == 0 for size, most, step in limits):
        raise RuntimeError(f"{library.instance}: no grid of {x, y, z} in clusters of {cluster}")
    fields, rooms = iter(fields), []
    for kind in library.parameters:
        count = 1 if kind == TENSOR_MAP else int(kind[:-1] or 1)
        packed = struct.pack(kind, *map(_field, itertools.islice(fields, count)))
        rooms.append(_aligned(packed))
    table = (ctypes.c_void_p * len(rooms))(*map(ctypes.addressof, rooms))
    sizes = x, y, z, *block, *cluster, shared
    launch = _aligned(struct.pack("10IP", *sizes, ctypes.addressof(table)))
    if failure := library.entry(launch):
        raise RuntimeError(f"{library.instance}: {failure.decode()}")


def _aligned(data):
    room = ctypes.create_string_buffer(len(data) + 64)
    aligned = (ctypes.c_char * len(data)).from_buffer(room, -ctypes.addressof(room) % 64)
    aligned.raw = data
    return aligned


def _check_types(library, call):
    """A GPU would read the bytes as they are."""
    for type, value in zip(library.types, call.arguments, strict=False):
        if isinstance(value, Tensor):
            element = re.sub(r"^Tensor<|, \d+>$|\*$|const ", "", type)
            if element not in (_ELEMENTS[value.dtype], "void"):
                raise TypeError(f"{call.instance} takes a {type}, and was given {value.dtype}")


def _field(value):
    if isinstance(value, TensorMap):
        itemsize = value.dtype.itemsize
        rows = (*value.strides, itemsize), value.shape, value.box
        numbers = (number for row in rows for number in (*row[::-1], 1, 1, 1, 1)[:5])
        rest = len(value.shape), itemsize, value.swizzle
        windows = (number for pair in value.windows or [(0, 0)] * 3 for number in pair[::-1])
        return struct.pack("P5q19i", value.base.data_ptr(), *numbers, *rest, *windows)
    return value.data_ptr() if isinstance(value, Tensor) else value
