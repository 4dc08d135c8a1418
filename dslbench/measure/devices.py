"""The device that a process measures on."""

import os
from collections.abc import Sequence

import torch

from dslbench.errors import UsageError, require_known
from dslbench.measure.processes import host_bytes
from ops.shared.machine.precision import tf32_allowed


def choose(name: str | None) -> str:
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    known = ["cuda", *gpus, "cpu"] if torch.cuda.is_available() else ["cpu"]
    if name is None:
        return known[0]
    require_known("device", [name], known)
    return name


def choose_several(names: Sequence[str | None]) -> list[str]:
    """A bare number is a GPU's. The CPU may be named many times, for as many interpreters."""
    chosen = [choose(f"cuda:{name}" if name and name.isdecimal() else name) for name in names]
    gpus = [torch.device(name).index or 0 for name in chosen if name != "cpu"]
    if gpus and len(set(gpus)) != len(chosen):
        raise UsageError("--devices must name each GPU once, and no CPU beside them")
    return chosen


def prepare(device: str) -> None:
    """Set this process up for `device`. Call it before any backend is imported."""
    # Whatever the caller's environment says, or the interpreter's times would pass for a GPU's.
    os.environ["TRITON_INTERPRET"] = "1" if device == "cpu" else "0"
    if device == "cpu":
        return
    torch.cuda.set_device(torch.device(device).index or 0)
    # The DSLs search for their best kernel, so cuDNN may too.
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = tf32_allowed()


def synchronize(device: str) -> None:
    if device != "cpu":
        torch.cuda.synchronize()


def usable() -> bool:
    """After an illegal access, every later CUDA call of the process fails."""
    try:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
    except RuntimeError:
        return False
    return True


def memory_bytes(device: str) -> int:
    if device == "cpu":
        return host_bytes()
    return torch.cuda.get_device_properties().total_memory


def timer_name(device: str) -> str:
    return "interpreter" if device == "cpu" else "gpu"
