"""Triton without a GPU: a stand-in driver, and mends of its interpreter."""

import dataclasses
import functools
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.language.extra import libdevice
from triton.runtime import interpreter, jit

from ops.shared.machine.internals.assembler import mend_assembler
from ops.shared.machine.internals.launches import allow_interception
from ops.shared.targets import absent_gpu


@functools.cache
def interpreting() -> bool:
    """Whether kernels run under Triton's interpreter: as TRITON_INTERPRET says, or with no GPU."""
    if "TRITON_INTERPRET" in os.environ:
        return triton.knobs.runtime.interpret
    return not torch.cuda.is_available()


@functools.cache
def prepare_triton() -> None:
    """Make Triton work on this machine. Call it before any kernel is defined."""
    allow_interception()
    mend_assembler()
    if not torch.cuda.is_available():
        triton.runtime.driver.set_active(_AbsentGpu())
    if interpreting():
        triton.knobs.runtime.interpret = True
        _mend_calls()
        _mend_types()
        _mend_bfloat16()
        _mend_libdevice()


class _AbsentGpu:
    """A stand-in driver: NineToothed asks one for limits, and the compiler for its target."""

    @property
    def utils(self) -> "_AbsentGpu":
        return self

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int) -> int:
        return 0

    def get_current_target(self) -> GPUTarget:
        major, minor = absent_gpu().capability
        return GPUTarget("cuda", 10 * major + minor, 32)

    def get_device_properties(self, device: int) -> dict[str, int]:
        _, shared, count = absent_gpu()
        return {"max_shared_mem": shared, "max_num_regs": 65536, "multiprocessor_count": count}


def _mend_calls() -> None:
    patch_language = interpreter._patch_lang
    launch = interpreter.GridExecutor.__call__
    patched: dict[str, Any] = {}

    @functools.cache
    def rewritten(function: Callable[..., Any]) -> Callable[..., Any]:
        return interpreter.InterpretedFunction(function).rewrite()

    def call_helper(self: Any, *args: Any, **kwargs: Any) -> Any:
        # The interpreter patches the language again for each call, at milliseconds a time, and
        # never undoes that. Once for each module in a launch is enough.
        if self.fn.__module__ not in patched:
            patched[self.fn.__module__] = patch_language(self.fn)
        return rewritten(self.fn)(*args, **kwargs)

    def quiet_launch(self: Any, *args: Any, **kwargs: Any) -> None:
        patched.clear()
        with np.errstate(all="ignore"):  # Masked lanes divide by zero, which a GPU does in silence.
            launch(self, *args, **kwargs)

    interpreter.InterpretedFunction.__call__ = call_helper
    # If Triton was imported first, as loading a model does, `tl.sum` and its like are compiled
    # functions, which refuse to be called.
    triton.JITFunction.__call__ = call_helper
    interpreter.GridExecutor.__call__ = quiet_launch


def _mend_types() -> None:
    # Checking each integer operation for overflow takes most of the interpreter's time.
    builder = interpreter.interpreter_builder
    builder.options = dataclasses.replace(builder.options, sanitize_overflow=False)

    # NineToothed writes this annotation in full; the interpreter only knows `tl.constexpr`.
    jit.type_canonicalisation_dict["triton.language.constexpr"] = "constexpr"

    # On a GPU a float argument is a tensor, with methods such as `to`.
    convert = interpreter._implicit_cvt

    def convert_floats_too(argument: Any) -> Any:
        return (
            tl.tensor(_float32(argument), tl.float32)
            if isinstance(argument, float)
            else convert(argument)
        )

    interpreter._implicit_cvt = convert_floats_too

    # A comparison keeps its operands' type, so that a scalar one is spread as a mask of integers.
    binary_op = interpreter.InterpreterBuilder.binary_op

    def compare_to_bits(self: Any, left: Any, right: Any, op: Any) -> Any:
        result = binary_op(self, left, right, op)
        return (
            interpreter.TensorHandle(result.data, tl.int1) if result.data.dtype == bool else result
        )

    interpreter.InterpreterBuilder.binary_op = compare_to_bits

    # Triton 3.6 turns a loop's bound into an int in a way that NumPy 2.4 refuses.
    patch_tensor = interpreter._patch_lang_tensor

    def patch_index(tensor: Any, scope: Any) -> None:
        patch_tensor(tensor, scope)
        scope.set_attr(tensor, "__index__", lambda self: int(self.handle.data.item()))

    interpreter._patch_lang_tensor = patch_index


def _float32(value: float) -> Any:
    return interpreter.TensorHandle(np.array([value], np.float32), tl.float32)


def _mend_bfloat16() -> None:
    """The interpreter computes on bfloat16's bits as if they were integers, and truncates to it."""
    builder = interpreter.InterpreterBuilder
    cast, binary_op, dot = builder.cast_impl, builder.binary_op, builder.create_dot
    add_up = interpreter.ReduceOps.sum

    def widen(handle: Any) -> Any:
        if handle.dtype.scalar != tl.bfloat16:
            return handle
        bits = handle.data.astype(np.uint32) << 16
        return interpreter.TensorHandle(bits.view(np.float32), tl.float32)

    def narrow(handle: Any) -> Any:
        rounded = torch.from_numpy(handle.data.astype(np.float32)).bfloat16()
        return interpreter.TensorHandle(rounded.view(torch.uint16).numpy(), tl.bfloat16)

    def cast_through_float32(self: Any, source: Any, target: Any) -> Any:
        if target.scalar == tl.bfloat16:
            return narrow(widen(source))
        return cast(self, widen(source), target)

    def binary_op_in_float32(self: Any, left: Any, right: Any, op: Any) -> Any:
        if left.dtype.scalar != tl.bfloat16:
            return binary_op(self, left, right, op)
        result = binary_op(self, widen(left), widen(right), op)
        return result if result.data.dtype == bool else narrow(result)

    def sum_in_float32(self: Any, input: Any) -> Any:
        if input.dtype != tl.bfloat16:
            return add_up(self, input)
        total = add_up(self, tl.tensor(widen(input.handle), input.type.with_element_ty(tl.float32)))
        return total.to(tl.bfloat16)

    interpreter.ReduceOps.sum = sum_in_float32
    builder.cast_impl = cast_through_float32
    builder.binary_op = binary_op_in_float32
    builder.get_bf16 = lambda self, value: narrow(_float32(value))
    builder.create_dot = lambda self, a, b, *rest: dot(self, widen(a), widen(b), *rest)


def _mend_libdevice() -> None:
    """Under the interpreter its functions return None. Kernels, Inductor and Helion call these."""

    def same_as(name: str) -> Callable[[Any], Any]:
        return lambda x: getattr(tl.math, name)(x)  # Each launch patches `tl.math` anew.

    @functools.wraps(libdevice.tanh)  # Or NineToothed would inline it.
    def tanh(x: Any) -> Any:
        return tl.tensor(interpreter.TensorHandle(np.tanh(x.handle.data), x.handle.dtype), x.type)

    for name in ("cos", "erf", "exp", "exp2", "log", "log2", "rsqrt", "sin", "sqrt"):
        setattr(libdevice, name, same_as(name))
    libdevice.tanh = tanh
    libdevice.fast_expf = same_as("exp")
    libdevice.fast_dividef = lambda x, y: x / y
    libdevice.signbit = lambda x: (x < 0) | (1 / x < 0)
