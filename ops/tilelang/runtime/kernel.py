"""`jit` stands where `tilelang.jit` would, and declares each buffer after the tensor that it gets.

TileLang takes seconds to import, so whatever needs it is imported late.
"""

import functools
import inspect
from collections.abc import Callable
from importlib import metadata
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor

from ops.tilelang.runtime.signature import Buffer, Scalar, Signature, specialise
from ops.toolkit import Launched, Resources, Toolchain, capability, overlapping

if TYPE_CHECKING:
    from ops.tilelang.runtime.compiler import Binary

_SCALARS = "float32", "int32", "int64"


class Call(NamedTuple):
    function: Callable[..., None]
    signature: Signature
    overlapping: bool
    symbols: list[int]
    arguments: dict[str, Any]


class Jitted:
    def __init__(self, function: Callable[..., None], patterns: dict[str, str]) -> None:
        self._function, self._patterns = function, patterns
        self._parameters = inspect.signature(function)
        kinds = {
            name: str(kind).removeprefix("T.") for name, kind in function.__annotations__.items()
        }
        self._scalars = {name: kind for name, kind in kinds.items() if kind in _SCALARS}

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        TILELANG.run(*self._call(args, kwargs))

    def compile(self, *args: Any, **kwargs: Any) -> "Binary":
        return TILELANG.compile(*self._call(args, kwargs))

    def source(self, *args: Any, **kwargs: Any) -> str:
        """The CUDA that TileLang writes for this call."""
        from ops.tilelang.runtime import compiler

        call, device = self._call(args, kwargs)
        return compiler.source(*call[:3], capability(device))

    def _call(self, args: Any, kwargs: Any) -> tuple[Call, torch.device]:
        (bound := self._parameters.bind(*args, **kwargs)).apply_defaults()
        signature, symbols = specialise(bound.arguments, self._patterns, self._scalars)
        device = next(one.device for one in bound.arguments.values() if isinstance(one, Tensor))
        return Call(self._function, signature, overlapping(), symbols, bound.arguments), device


def jit(**patterns: str) -> Callable[[Callable[..., None]], Jitted]:
    """In `input="m K"`, the size `m` is symbolic and `K` is compiled in, as those of "..." are.

    So are all sizes of a tensor with no pattern. A number is compiled in too, unless its parameter
    is a `T.float32`, a `T.int32` or a `T.int64`.
    """
    return functools.partial(Jitted, patterns=patterns)


class _TileLang(Toolchain):
    name = "tilelang"

    def version(self) -> str:
        return metadata.version("tilelang")

    def compile(self, call: Call, device: torch.device) -> "Binary":
        from ops.tilelang.runtime import compiler

        return compiler.build(*call[:3], capability(device))

    def resources(self, kernel: "Binary", call: Call) -> Resources:
        return kernel.resources

    def launch(self, kernel: "Binary", call: Call, device: torch.device) -> Launched:
        from ops.tilelang.runtime.launcher import Launcher

        start = Launcher(kernel.library, call.signature, device.index).start
        fields: list[Any] = []
        values: list[Any] = []
        for name, kind in call.signature.parameters:
            given = call.arguments[name]
            if isinstance(kind, Buffer):
                fields.append((*given.shape, *given.stride(), given))
                values.append((*given.shape, *given.stride(), given.data_ptr()))
            elif isinstance(kind, Scalar):
                fields.append(given)
                values.append(given)
        start(torch.cuda.current_stream(device).cuda_stream, call.symbols, *values)
        return Launched(start, (), (call.symbols, *fields))


TILELANG = _TileLang()
