"""Load machine code onto a GPU, and start it."""

import ctypes
import functools
import itertools
import struct
import threading
from collections.abc import Sequence
from typing import Any

import torch
from cuda.bindings import driver

from ops.cuda.runtime.compiler import Binary
from ops.toolkit import shared_memory

_Function = driver.CUfunction_attribute
_Attribute = driver.CUlaunchAttributeID
_ELEMENTS = {torch.float16: "FLOAT16", torch.bfloat16: "BFLOAT16", torch.float32: "FLOAT32"}
_ELEMENTS |= {torch.bool: "UINT8", torch.int32: "INT32", torch.int64: "INT64"}


def _checked(result: tuple[Any, ...]) -> Any:
    if result[0]:
        reason = driver.cuGetErrorString(result[0])[1].decode()
        raise RuntimeError(f"CUDA error: {reason} ({result[0].name})")
    return result[-1]


@functools.cache
def _load(binary: Binary, gpu: int) -> Any:
    module = _checked(driver.cuModuleLoadData(binary.cubin))
    function = _checked(driver.cuModuleGetFunction(module, binary.symbol.encode()))
    room = shared_memory(torch.device("cuda", gpu)) - binary.static_shared_bytes
    most_shared = _Function.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
    _checked(driver.cuFuncSetAttribute(function, most_shared, room))
    return function


@functools.cache
class Launcher(threading.local):
    """Each thread has its own room for the parameters, which the driver copies as it launches."""

    def __init__(self, binary: Binary, gpu: int, cluster: tuple[int, ...], dependent: bool) -> None:
        self._function = _load(binary, gpu)
        self._config = driver.CUlaunchConfig()
        self._config.attrs = attributes = _attributes(cluster, dependent)
        self._config.numAttrs = len(attributes)

        kinds = binary.parameters
        layout = struct.Struct("".join(kinds))
        self._room = ctypes.create_string_buffer(layout.size)
        self._pack = functools.partial(layout.pack_into, self._room, 0)
        ends = map(struct.calcsize, itertools.accumulate(kinds))
        starts = [end - struct.calcsize(kind) for end, kind in zip(ends, kinds, strict=True)]
        room = ctypes.addressof(self._room)
        self._table = (ctypes.c_void_p * len(kinds))(*(room + start for start in starts))
        self._parameters = ctypes.addressof(self._table)
        self._maps = [i for i, x in enumerate(layout.unpack(self._room)) if isinstance(x, bytes)]

    def start(self, *arguments: Any) -> None:
        x, y, z, stream, block, shared, *values = arguments
        for place in self._maps:
            if one := values[place]:
                layout = one.dtype, one.shape, one.strides, one.box, one.swizzle, one.windows
                values[place] = _encoded(one.base.data_ptr(), *layout)
        self._pack(*values)
        config = self._config
        config.gridDimX, config.gridDimY, config.gridDimZ = x, y, z
        config.blockDimX, config.blockDimY, config.blockDimZ = block
        config.sharedMemBytes, config.hStream = shared, stream
        _checked(driver.cuLaunchKernelEx(config, self._function, self._parameters, 0))


def _attributes(cluster: tuple[int, ...], dependent: bool) -> list[Any]:
    attributes = []
    if cluster != (1, 1, 1):
        attributes.append(attribute := driver.CUlaunchAttribute())
        attribute.id = _Attribute.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
        size = attribute.value.clusterDim
        size.x, size.y, size.z = cluster
    if dependent:
        attributes.append(attribute := driver.CUlaunchAttribute())
        attribute.id = _Attribute.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
        attribute.value.programmaticStreamSerializationAllowed = 1
    return attributes


@functools.lru_cache(4096)  # A map holds nothing but these numbers, and addresses recur.
def _encoded(
    address: int,
    dtype: torch.dtype,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    box: tuple[int, ...],
    swizzle: int,
    windows: tuple[tuple[int, ...], ...] | None,
) -> bytes:
    tensor = address, dtype, shape, strides, swizzle
    if windows is None:
        return _encode("Tiled", *tensor, _ints(box), _ints([1] * 5))
    lower, upper, steps = windows
    block = _ints(lower), _ints(upper), box[-1], box[-2], _ints([1, *steps, 1])
    return _encode("Im2col", *tensor, *block)


def _encode(
    kind: str,
    address: int,
    dtype: torch.dtype,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    swizzle: int,
    *block: object,
) -> bytes:
    """Through ctypes, because the map that cuda-bindings allocates is not aligned as it must be."""
    room = ctypes.create_string_buffer(256)
    made = (ctypes.c_char * 128).from_buffer(room, -ctypes.addressof(room) % 128)
    element = getattr(driver.CUtensorMapDataType, f"CU_TENSOR_MAP_DATA_TYPE_{_ELEMENTS[dtype]}")
    sizes = ((ctypes.c_uint64 * 5)(*row[::-1]) for row in (shape, strides))
    tensor = int(element), len(shape), ctypes.c_void_p(address), *sizes
    # No interleaving, the swizzle, 128 bytes at a time into L2, and zeros outside.
    options = 0, (0, 32, 64, 128).index(swizzle), 2, 0
    encode = getattr(_library(), f"cuTensorMapEncode{kind}")
    _checked((driver.CUresult(encode(made, *tensor, *block, *options)),))
    return made.raw


@functools.cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _ints(values: Sequence[int]) -> object:
    """Innermost first."""
    return (ctypes.c_int * len(values))(*values[::-1])


@functools.cache
def capability(gpu: int) -> tuple[int, int]:
    """As the driver tells it, which is what the machine code must match."""
    names = (f"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_{part}" for part in ("MAJOR", "MINOR"))
    device = _checked(driver.cuDeviceGet(gpu))
    attributes = (getattr(driver.CUdevice_attribute, name) for name in names)
    major, minor = (_checked(driver.cuDeviceGetAttribute(one, device)) for one in attributes)
    return major, minor
