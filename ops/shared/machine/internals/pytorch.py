"""PyTorch's and transformers' private API."""

import contextlib
import functools
import re
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad
from torch.nn.modules import module as every_module
from torch.utils._python_dispatch import TorchDispatchMode

DELAY_KERNEL = "spin_kernel"
"""What `delay_device` launches."""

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


def compile_backwards_like_eager() -> None:
    """Let a compiled backward run again, and take a gradient in the layout of its output.

    By default it writes over what it saved, and makes each gradient contiguous. That copy would be
    in its time, and on torch 2.11 cuDNN's attention is wrong when a shape that it knows comes with
    a gradient of other strides. The settings stay, because both passes read them.
    """
    from torch._functorch import config

    config.donated_buffer = False
    config.guess_tangent_strides_as_outputs = True


@contextlib.contextmanager
def compiled_on_a_busy_gpu() -> Iterator[None]:
    """`torch.compile` leaves its code in the caches on disk, and nothing that it has timed.

    Its choice among a kernel's configurations stays in this process. A graph for which it times a
    padded product raises. The settings that would do this are a part of the code's key.
    """
    from torch._inductor import codecache, config
    from torch._inductor.runtime import autotune_cache

    with (
        mock.patch.object(autotune_cache.LocalAutotuneCache, "put"),
        mock.patch.object(codecache.LocalCache, "set_value", side_effect=NotImplementedError),
        config.patch(compile_threads=1),  # Or each process would start one for every core.
    ):
        yield


def is_compiler_error(error: Exception) -> bool:
    """Those of Dynamo and of Inductor have no public base class."""
    return type(error).__module__.startswith(("torch._dynamo", "torch._inductor"))


UNFILLED = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}
"""The operators that allocate, and write nothing."""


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


class Witness(TorchDispatchMode):
    """Adds each of this thread's operators to `steps`, with its arguments and its result."""

    def __init__(self, steps: list[Any]) -> None:
        super().__init__()
        self._steps = steps

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Or its first call would import the compiler, which takes seconds.

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self._steps.append((func, args, result := func(*args, **(kwargs or {}))))
        return result


def allocator(device: torch.device) -> Callable[..., torch.Tensor]:
    """`empty_strided(shape, strides, dtype)` on the current device, in half the usual time."""
    return getattr(torch._C._dynamo.guards, f"_empty_strided_{device.type}")


def writes_an_argument(operator: Any) -> bool:
    return operator._schema.is_mutable


def gpu_state() -> tuple[int, str] | None:
    """The current GPU and its precision of products. The public getters take microseconds.

    None without a GPU, and while a mode, a transform or autocast has a say in PyTorch's operators.
    """
    c = torch._C
    if c._len_torch_dispatch_stack() or c._is_any_autocast_enabled() or transforming():
        return None
    if not torch.cuda._initialized:
        return None
    return c._cuda_getDevice(), c._get_fp32_precision_getter("cuda", "matmul")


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
