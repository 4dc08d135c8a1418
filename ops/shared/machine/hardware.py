"""The GPU in use. The CPU counts as one, by default an H100, so that the same paths run on both."""

import functools
import threading
from collections.abc import Callable
from typing import Any

import torch

from ops.shared.targets import absent_gpu

_thread = threading.local()


@functools.cache
def capability(device: torch.device) -> tuple[int, int]:
    if device.type != "cuda":
        return absent_gpu().capability
    return torch.cuda.get_device_capability(device)


@functools.cache
def multiprocessors(device: torch.device) -> int:
    if device.type != "cuda":
        return absent_gpu().multiprocessors
    return torch.cuda.get_device_properties(device).multi_processor_count


@functools.cache
def shared_memory(device: torch.device) -> int:
    """The most bytes that a block may take."""
    if device.type != "cuda":
        return absent_gpu().shared_bytes
    properties: Any = torch.cuda.get_device_properties(device)  # PyTorch's stub lacks the field.
    return properties.shared_memory_per_block_optin


def on_its_device(function: Callable[..., Any], tensor: torch.Tensor) -> Callable[..., Any]:
    """`function`, with the GPU of `tensor` as the current one."""
    if not tensor.is_cuda:
        return function
    if tensor.get_device() == torch.cuda.current_device():  # Switching costs microseconds.
        if not hasattr(_thread, "has_context"):
            # A new thread, such as autograd's, has none, and Triton makes descriptors without one.
            torch.cuda.set_device(tensor.device)
            _thread.has_context = True
        return function

    def switching(*args: Any, **kwargs: Any) -> Any:
        with torch.cuda.device(tensor.device):
            return function(*args, **kwargs)

    return switching
