"""The device that a process measures on."""

import os

import torch

from dslbench.errors import require_known
from ops.shared.precision import tf32_allowed


def choose(name: str | None) -> str:
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    known = ["cuda", *gpus, "cpu"] if torch.cuda.is_available() else ["cpu"]
    if name is None:
        return known[0]
    require_known("device", [name], known)
    return name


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


def timer_name(device: str) -> str:
    return "interpreter" if device == "cpu" else "gpu"
