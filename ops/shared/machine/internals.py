"""Every use of another library's private API, each with its reason."""

import contextlib
import dataclasses
import functools
import gc
import os
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad
from torch.nn.modules import module as every_module
from torch.utils._python_dispatch import TorchDispatchMode
from triton.backends.compiler import GPUTarget
from triton.language.extra import libdevice
from triton.runtime import interpreter, jit
from triton.runtime.errors import OutOfResources

from ops.shared.targets import absent_gpu

DELAY_KERNEL = "spin_kernel"
"""What `delay_device` launches."""

compiling: ContextVar[bool] = ContextVar("compiling", default=False)

REPLICATE = "_replicate_for_data_parallel"
"""The method by which `nn.DataParallel` copies a module, with no public way to take part."""
_ORDINARY = torch.Tensor, torch.nn.Parameter, FakeTensor, FunctionalTensor


def delay_device(cycles: int) -> None:
    """Keep the current stream busy. PyTorch has no public call that does so for a known time."""
    torch.cuda._sleep(cycles)


def attention_implementation(config: Any) -> str:
    """It decides the format of a transformers model's masks, and has no public getter."""
    return config._attn_implementation or "eager"


def experts_extensions(experts: Any) -> tuple[str, Any]:
    """The name of transformers' experts implementation, and the gate function that those call."""
    gate = experts._apply_gate
    return experts.config._experts_implementation, getattr(gate, "__func__", gate)


def forward_hooks(module: Any) -> list[Any]:
    """Those that a call of `module` runs. PyTorch has no public list."""
    return [
        *module._forward_pre_hooks.values(),
        *module._forward_hooks.values(),
        *every_module._global_forward_pre_hooks.values(),
        *every_module._global_forward_hooks.values(),
    ]


def backward_hooks(module: Any) -> list[Any]:
    """The same for the backward pass."""
    return [
        *module._backward_pre_hooks.values(),
        *module._backward_hooks.values(),
        *every_module._global_backward_pre_hooks.values(),
        *every_module._global_backward_hooks.values(),
    ]


def only_records(hook: Any) -> bool:
    """transformers leaves these on a model that has once given its hidden states, or trained."""
    homes = "transformers.utils.output_capturing", "transformers.modeling_utils"
    return getattr(hook, "__module__", None) in homes


def is_ordinary(tensor: torch.Tensor) -> bool:
    """Whether it is no subclass with operators of its own. An exporter's stand-ins are ordinary."""
    return type(tensor) in _ORDINARY


def dispatches_itself(tensor: torch.Tensor) -> bool:
    """Such a subclass, a quantised or a distributed tensor, may have no memory of its own."""
    own = type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    return own and not is_ordinary(tensor)


def transforming() -> bool:
    """Whether a transform or a tracer may be at work. Asking each tensor would cost every call."""
    return (
        torch._C._are_functorch_transforms_active()
        or forward_ad._current_level >= 0
        or torch._C._is_tracing()
    )


def is_transformed(tensor: torch.Tensor) -> bool:
    """Whether `torch.func` has wrapped it, or `is_grads_batched`. No public call says so."""
    functorch = torch._C._functorch
    return functorch.is_functorch_wrapped_tensor(tensor) or functorch.is_legacy_batchedtensor(
        tensor
    )


def keep_compiled_graphs() -> None:
    """A compiled backward writes over what it saved, and so refuses `retain_graph`, unless told.

    The setting stays, because both passes read it.
    """
    from torch._functorch import config

    config.donated_buffer = False


class AfterEachOperator(TorchDispatchMode):
    """Passes each operator, its arguments and its result to `seen`, which returns a result.

    The public `TorchFunctionMode` sees nothing of a backward pass. A mode is blind to other
    threads and to the inside of a custom operator, so this one follows into both.
    """

    _active = False

    def seen(self, operator: Any, args: tuple[Any, ...], result: Any) -> Any:
        raise NotImplementedError

    def __enter__(self) -> Any:
        self._active, self._profile = True, threading.getprofile()
        threading.setprofile(self._enter_a_new_thread)
        return super().__enter__()

    def __exit__(self, *exception: Any) -> Any:
        self._active = False
        threading.setprofile(self._profile)
        return super().__exit__(*exception)

    def _enter_a_new_thread(self, *_: object) -> None:
        sys.setprofile(None)
        if not threading.current_thread().name.startswith("ThreadPoolExecutor"):  # Those stay.
            torch._C._push_on_torch_dispatch_stack(self)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        tensor = next((value for value in args if type(value) is torch.Tensor), None)
        if func.namespace not in ("aten", "prims") and tensor is not None and not types:
            below = torch._C._dispatch_keyset_full_after(torch._C.DispatchKey.Python)
            torch._C._push_on_torch_dispatch_stack(self)
            try:
                keys = below & torch._C._dispatch_keys(tensor)
                return func.redispatch(keys, *args, **(kwargs or {}))
            finally:
                torch._C._pop_torch_dispatch_stack(None)
        result = func(*args, **(kwargs or {}))
        return self.seen(func, args, result) if self._active else result


def overridden_operators() -> set[str]:
    """PyTorch's operators whose CPU or CUDA kernel Python has replaced. No public list has them."""
    return _overrides(len(torch.library._impls))


@functools.lru_cache(maxsize=1)
def _overrides(registered: int) -> set[str]:
    return {key for key in torch.library._impls if re.fullmatch("aten/.*(CPU|CUDA)", key)}


def wrapped_by_torch(new: Any, old: Any) -> bool:
    """Importing the compiler wraps some public functions, such as `manual_seed`."""
    file = getattr(getattr(new, "__code__", None), "co_filename", "")
    return getattr(new, "__wrapped__", new) is old and file.startswith(torch.__path__[0])


@contextlib.contextmanager
def compile_only() -> Iterator[list[Any]]:
    """Turn this thread's kernel launches into compilations, which run side by side.

    Triton's public `warmup` needs the kernel object, which a DSL built on Triton keeps to itself.
    Yields a list. Afterwards it holds each launch's kernel, or None if that did not compile.
    """
    run = triton.JITFunction.run
    kernels: list[Any] = []

    def compile_instead(self: Any, *args: Any, warmup: bool, **kwargs: Any) -> Any:
        if not compiling.get():  # Another thread's launch.
            return run(self, *args, warmup=warmup, **kwargs)
        kernels.append(run(self, *args, warmup=True, **kwargs))
        return kernels[-1]

    triton.JITFunction.run = compile_instead
    token = compiling.set(True)
    # On Python 3.11.7, a collection inside `ast.parse` lets another thread's parse spoil it.
    collecting = gc.isenabled()
    gc.disable()
    try:
        # A kernel that does not compile raises again when it is launched.
        with (
            ThreadPoolExecutor(os.cpu_count()) as pool,
            triton.AsyncCompileMode(pool, ignore_errors=True),
        ):
            yield kernels
        kernels[:] = [k.kernel if isinstance(k, triton.FutureKernel) else k for k in kernels]
    finally:
        if collecting:
            gc.enable()
        compiling.reset(token)
        triton.JITFunction.run = run


@contextlib.contextmanager
def held_to_limits() -> Iterator[list[Any]]:
    """Turn launches into compilations, which fail as loading them on the absent GPU would.

    Triton makes these comparisons only as it loads a kernel. Yields the kernels that fit.
    """
    run = triton.JITFunction.run
    kernels: list[Any] = []

    def compile_instead(self: Any, *args: Any, warmup: bool, **kwargs: Any) -> Any:
        kernel = run(self, *args, warmup=True, **kwargs)
        for needed, limit, name in (
            (kernel.metadata.shared, absent_gpu().shared_bytes, "shared memory"),
            (getattr(kernel.metadata, "tmem_size", 0) or 0, 512, "tensor memory"),
            (32 * kernel.metadata.num_warps, 1024, "threads"),
        ):
            if needed > limit:
                raise OutOfResources(needed, limit, name)
        kernels.append(kernel)
        return kernel

    triton.JITFunction.run = compile_instead
    token = compiling.set(True)
    try:
        yield kernels
    finally:
        compiling.reset(token)
        triton.JITFunction.run = run


@contextlib.contextmanager
def launched_kernels() -> Iterator[list[Any]]:
    """Collect the compiled kernel of each launch. Triton's public hooks give only its name."""
    run = triton.JITFunction.run
    kernels: list[Any] = []

    def run_and_keep(*args: Any, **kwargs: Any) -> Any:
        kernels.append(run(*args, **kwargs))
        return kernels[-1]

    triton.JITFunction.run = run_and_keep
    try:
        yield kernels
    finally:
        triton.JITFunction.run = run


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


@functools.cache
def interpreting() -> bool:
    """Whether kernels run under Triton's interpreter: as TRITON_INTERPRET says, or with no GPU."""
    if "TRITON_INTERPRET" in os.environ:
        return triton.knobs.runtime.interpret
    return not torch.cuda.is_available()


@functools.cache
def prepare_triton() -> None:
    """Make Triton work on this machine. Call it before any kernel is defined."""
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
