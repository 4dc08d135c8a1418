"""`name<T, 4><<<grid, block>>>(x, y)` is written `kernel[dtype, 4](grid, block)(x, y)`."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ops.cuda.runtime import compiler, driver
from ops.cuda.runtime.arguments import flattened, spelled
from ops.cuda.runtime.compiler import Binary
from ops.toolkit import DoesNotFitError, Launched, Resources, Toolchain, capability, overlapping

Size = int | tuple[int, ...]


class Call(NamedTuple):
    source: Path
    instance: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    cluster: tuple[int, ...]
    shared: int
    dependent: bool
    arguments: tuple[Any, ...]


class Kernel:
    """The `__global__` function `name`, in the `.cu` file that has the stem of `file`."""

    def __init__(self, file: str | Path, name: str) -> None:
        self._source = file if isinstance(file, Path) else _beside(Path(file))
        self._name = name

    def __getitem__(self, template: object) -> "Kernel":
        values = template if isinstance(template, tuple) else (template,)
        return Kernel(self._source, f"{self._name}<{', '.join(map(spelled, values))}>")

    def __call__(
        self, grid: Size, block: Size, shared: int = 0, cluster: Size = 1, dependent: bool = False
    ) -> Callable[..., None]:
        """`shared` is in bytes. A `dependent` kernel may start before the last one has ended."""
        how = self._source, self._name, _dim3(grid), _dim3(block), _dim3(cluster), shared, dependent
        return lambda *arguments: NVRTC.run(Call(*how, arguments), _device_of(arguments))


def _beside(file: Path) -> Path:
    # With a bare suffix here, the count would take an activation's name for that of a file.
    return file.with_name(f"{Path(file).stem}.cu")


def _device_of(arguments: tuple[Any, ...]) -> torch.device:
    tensors = (getattr(one, "base", one) for one in arguments)  # A tensor map has its own.
    return next(one.device for one in tensors if isinstance(one, Tensor))


def _dim3(size: Size) -> tuple[int, ...]:
    return (*size, 1, 1)[:3] if isinstance(size, tuple) else (size, 1, 1)


class _Nvrtc(Toolchain):
    name = "nvrtc"
    sources = ("*.py", "*.cu", "*.cuh")

    def version(self) -> str:
        return compiler.version()

    def compile(self, call: Call, device: torch.device) -> Binary:
        on_gpu = device.type == "cuda"
        major, minor = driver.capability(device.index) if on_gpu else capability(device)
        if call.cluster != (1, 1, 1) and capability(device) < (9, 0):
            raise DoesNotFitError("a cluster, which needs capability 9.0")
        # Only sm_90a has wgmma and setmaxnreg.
        architecture = f"sm_{major}{minor}" + "a" * (major == 9)
        binary = compiler.build(call.source, call.instance, architecture)
        if not on_gpu:  # It will not be launched, which would check them.
            flattened(call.instance, binary.parameters, call.arguments)
        return binary

    def resources(self, kernel: Binary, call: Call) -> Resources:
        name, warps = call.instance.partition("<")[0], math.ceil(math.prod(call.block) / 32)
        shared = kernel.static_shared_bytes + call.shared
        return Resources(name, warps, kernel.registers, kernel.spill_bytes, shared)

    def launch(self, kernel: Binary, call: Call, device: torch.device) -> Launched:
        dependent = kernel.waits and (call.dependent or overlapping())
        start = driver.Launcher(kernel, device.index, call.cluster, dependent).start
        fields = flattened(call.instance, kernel.parameters, call.arguments)
        values = (one.data_ptr() if isinstance(one, Tensor) else one for one in fields)
        stream = torch.cuda.current_stream(device).cuda_stream
        start(*call.grid, stream, call.block, call.shared, *values)
        return Launched(start, call.grid, (call.block, call.shared, *fields))


NVRTC = _Nvrtc()
