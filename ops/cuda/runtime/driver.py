"""Load machine code onto a GPU, and start it."""

import ctypes
import functools
import itertools
import struct
import threading
from typing import Any

import torch
from cuda.bindings import driver

from ops.cuda.runtime.arguments import TENSOR_MAP
from ops.cuda.runtime.compiler import Binary
from ops.toolkit import shared_memory

_Function = driver.CUfunction_attribute
_Attribute = driver.CUlaunchAttributeID
_ELEMENTS = {torch.float16: "FLOAT16", torch.bfloat16: "BFLOAT16", torch.float32: "FLOAT32"}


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

    def start(
        self, x: int, y: int, z: int, stream: int, block: tuple[int, ...], shared: int, *fields: Any
    ) -> None:
        values = list(fields)
        for place in self._maps:
            if one := values[place]:
                layout = one.dtype, one.shape, one.strides, one.box, one.swizzle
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
) -> bytes:
    element = (
        _ELEMENTS.get(dtype) or {1: "UINT8", 2: "UINT16", 4: "INT32", 8: "INT64"}[dtype.itemsize]
    )
    pattern = f"{swizzle}B" if swizzle else "NONE"
    made = driver.cuTensorMapEncodeTiled(
        driver.CUtensorMapDataType[f"CU_TENSOR_MAP_DATA_TYPE_{element}"],
        len(shape),
        address,
        [*map(driver.cuuint64_t, shape[::-1])],
        [*map(driver.cuuint64_t, strides[::-1] or [0])],
        [*map(driver.cuuint32_t, box[::-1])],
        [driver.cuuint32_t(1)] * len(shape),
        driver.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
        driver.CUtensorMapSwizzle[f"CU_TENSOR_MAP_SWIZZLE_{pattern}"],
        driver.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
        driver.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
    )
    return ctypes.string_at(_checked(made).getPtr(), struct.calcsize(TENSOR_MAP))


@functools.cache
def capability(gpu: int) -> tuple[int, int]:
    """As the driver tells it, which is what the machine code must match."""
    names = (f"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_{part}" for part in ("MAJOR", "MINOR"))
    device = _checked(driver.cuDeviceGet(gpu))
    asked = (driver.cuDeviceGetAttribute(driver.CUdevice_attribute[name], device) for name in names)
    major, minor = map(_checked, asked)
    return major, minor
