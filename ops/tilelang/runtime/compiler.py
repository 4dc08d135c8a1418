"""From a kernel to a library with its machine code, which is kept on disk. It needs no GPU."""

import atexit
import contextlib
import functools
import hashlib
import json
import math
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import tilelang
import triton
from tilelang import tvm
from tilelang.contrib import cc, nvcc
from tilelang.cuda.backend import tilelang_callback_cuda_compile as machine_code

from ops.tilelang.runtime.signature import Signature
from ops.tilelang.runtime.tracing import trace
from ops.toolkit import Resources, cache_folder

NEEDS_NVCC = 'needs nvcc: set CUDA_HOME, or install the extra "nvcc"'
NEEDS_A_HOST_COMPILER = "needs a C++ compiler, such as g++"

Capability = tuple[int, int]


class Binary(NamedTuple):
    folder: Path
    resources: Resources

    @property
    def library(self) -> Path:
        return self.folder / "kernel.so"

    @property
    def cubin(self) -> Path:
        return self.folder / "kernel.cubin"

    @property
    def source(self) -> str:
        return (self.folder / "kernel.cu").read_text()


def source(
    function: Callable[..., None], signature: Signature, overlapping: bool, gpu: Capability
) -> str:
    program, options = trace(function, signature, overlapping)
    with _lowering(options, gpu) as target:
        return tilelang.lower(program, target).kernel_source


@functools.cache
def build(
    function: Callable[..., None], signature: Signature, overlapping: bool, gpu: Capability
) -> Binary:
    if not tilelang.env.CUDA_HOME or not shutil.which(nvcc.get_nvcc_compiler()):
        raise NotImplementedError(NEEDS_NVCC)
    if not cc.get_cc():
        raise NotImplementedError(NEEDS_A_HOST_COMPILER)
    program, options = trace(function, signature, overlapping)
    versions = tilelang.__version__, nvcc.get_nvcc_version()
    identity = json.dumps([program.script(show_meta=True), options, gpu, versions])
    name = f"{function.__name__}-{hashlib.sha256(identity.encode()).hexdigest()[:32]}"
    folder = _room(cache_folder()) / name
    # A missing or damaged entry only costs a compilation.
    with contextlib.suppress(OSError, ValueError):
        return _read(folder)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        (draft := Path(scratch) / name).mkdir()
        _compile(program, options, gpu, draft)
        with contextlib.suppress(OSError, ValueError):  # Another process was faster.
            return _read(folder)
        shutil.rmtree(folder, ignore_errors=True)
        with contextlib.suppress(OSError):
            draft.rename(folder)
    return _read(folder)


@functools.cache
def _room(cache: Path) -> Path:
    """A library is loaded from a file. The tuner warns of a cache that cannot be written."""
    try:
        (cache / "tilelang").mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache / "tilelang").close()
    except OSError:
        atexit.register(shutil.rmtree, spare := tempfile.mkdtemp())
        return Path(spare)
    return cache / "tilelang"


def _read(folder: Path) -> Binary:
    facts = json.loads((folder / "facts.json").read_text())
    binary = Binary(folder, Resources(*facts["resources"]))
    if _digest(binary.library) != facts["library"]:
        raise ValueError(f"{binary.library} is damaged")
    return binary


def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


@contextlib.contextmanager
def _lowering(options: dict[str, Any], gpu: Capability) -> Iterator[Any]:
    # Only sm_90a has wgmma and setmaxnreg.
    architecture = "sm_{}{}".format(*gpu) + "a" * (gpu[0] == 9)
    target = tvm.target.Target({"kind": "cuda", "arch": architecture})
    # Blackwell's widest loads need 32 bytes of alignment, and a signature promises 16.
    config = options | {"tl.disable_vectorize_256": True}
    with tvm.transform.PassContext(opt_level=3, config=config), target:
        yield target


def _compile(program: Any, options: dict[str, Any], gpu: Capability, folder: Path) -> None:
    library, cubin = folder / "kernel.so", folder / "kernel.cubin"
    with _lowering(options, gpu) as target:
        made = tilelang.lower(program, target, enable_host_codegen=True, enable_device_compile=True)
        # The library does not give up its machine code. This finds it in TileLang's own cache.
        cubin.write_bytes(machine_code(made.kernel_source, target, options))
    made.rt_mod.export_library(str(library))
    (folder / "kernel.cu").write_text(made.kernel_source)
    (kernel,) = made.device_mod.functions.values()
    resources = _resources(str(program.attrs["global_symbol"]), kernel.attrs, cubin)
    facts = {"resources": resources, "library": _digest(library)}
    (folder / "facts.json").write_text(json.dumps(facts))


def _resources(name: str, attributes: Any, cubin: Path) -> Resources:
    command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", cubin]
    report = subprocess.check_output(command, text=True)
    used = {kind: int(count) for kind, count in re.findall(r"(\w+):(\d+)", report)}
    extents = attributes["thread_extent"].items()
    threads = math.prod(int(size) for axis, size in extents if axis.startswith("threadIdx"))
    # The report's static bytes include the kilobyte that the driver keeps, once there are any.
    shared = int(attributes.get("dyn_shared_memory_buf", 0)) + max(used["SHARED"] - 1024, 0)
    return Resources(name, math.ceil(threads / 32), used["REG"], used["STACK"], shared)
