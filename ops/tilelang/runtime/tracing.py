"""From a kernel's Python to TileLang's program for one signature.

`tilelang.jit` reads the buffers' types from the kernel's text, which would fix their ranks and
which strides are known. So this calls the builder behind it, which is not public.
"""

import functools
import threading
from collections.abc import Callable
from typing import Any

import tilelang.language as T
from tilelang.language.eager.ast import mutate
from tilelang.language.eager.builder import Builder

from ops.tilelang.runtime.signature import Buffer, Scalar, Signature, Symbol
from ops.toolkit import dependent_launches

_rewritten = functools.cache(mutate)
_one_at_a_time = threading.Lock()


def trace(
    function: Callable[..., None], signature: Signature, overlapping: bool
) -> tuple[Any, dict[str, Any]]:
    """The program, and the options of its passes. It takes the symbols first."""
    builder = Builder()
    variables: dict[Symbol, Any] = {}

    def extent(size: int | Symbol) -> Any:
        return variables[size] * size.divisor if isinstance(size, Symbol) else size

    with _one_at_a_time, dependent_launches(overlapping), builder.prim_func(function.__name__):
        for symbol in signature.symbols:
            variable = T.dynamic(symbol.name, signature.index_dtype)
            variables[symbol] = builder.arg(symbol.name, variable)
        arguments = dict(signature.parameters)
        for name, kind in signature.parameters:
            if isinstance(kind, Buffer):
                shape, strides = ([*map(extent, sizes)] for sizes in (kind.shape, kind.strides))
                arguments[name] = T.StridedTensor(shape, strides, T.dtype(kind.dtype))
            elif isinstance(kind, Scalar):
                arguments[name] = T.dynamic(name, kind.dtype)
        _rewritten(function).gen(builder)(**arguments)
    # A proof that fails takes Z3's whole budget. With the default, a product lowers for seconds.
    options = {"arith.z3_rlimit": 2000, "tl.device_compile_flags": builder.func_compile_flags or []}
    options |= builder.func_pass_configs or {}
    if not signature.regular:  # A bulk copy would take an unknown stride for a suitable one.
        options |= {"tl.disable_tma_lower": True, "tl.disable_warp_specialized": True}
    return builder.get(), {getattr(key, "value", key): value for key, value in options.items()}
