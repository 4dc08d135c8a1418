"""What no backend may change for the others: PyTorch's settings, the reference and the checker.

This guards against accidents and shortcuts. It is no sandbox.
"""

import contextlib
import functools
import importlib
import operator
import pkgutil
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch

from dslbench.measure.accuracy import CheckError
from ops.shared.machine import internals

_OURS = ("dslbench.cases", "dslbench.measure", "ops.shared.operators", "ops.torch")
_ALSO_OURS = ("ops.shared.machine.precision", "ops.shared.tuning.timer")
_LIBRARIES = (time, torch, torch.cuda, torch.linalg, torch.nn.functional)
_CLASSES = (torch.Tensor, torch.cuda.Event)

Setting = tuple[Callable[[], Any], Callable[[Any], Any]]


def _flag(path: str) -> Setting:
    owner, _, name = f"backends.{path}".rpartition(".")
    holder = operator.attrgetter(owner)(torch)
    return functools.partial(getattr, holder, name), functools.partial(setattr, holder, name)


def _switch(kernel: str) -> Setting:
    cuda = torch.backends.cuda
    return getattr(cuda, f"{kernel}_sdp_enabled"), getattr(cuda, f"enable_{kernel}_sdp")


def _set_default_device(device: torch.device) -> None:
    torch.set_default_device(None if device.type == "cpu" else device)


_FLAGS = (
    "cudnn.allow_tf32",
    "fp32_precision",
    "cuda.matmul.fp32_precision",
    "mkldnn.matmul.fp32_precision",
    "cudnn.conv.fp32_precision",
    "cuda.matmul.allow_fp16_accumulation",
    "cuda.matmul.allow_fp16_reduced_precision_reduction",
    "cuda.matmul.allow_bf16_reduced_precision_reduction",
    "cudnn.benchmark",
    "cudnn.deterministic",
    "cudnn.enabled",
)
# In the order in which to set them: PyTorch's older switches also set the newer ones.
_SETTINGS: dict[str, Setting] = {
    "allow_tf32": (torch.get_float32_matmul_precision, torch.set_float32_matmul_precision),
    **{path: _flag(path) for path in _FLAGS},
    **{f"{one} attention": _switch(one) for one in ("cudnn", "flash", "mem_efficient", "math")},
    "determinism": (torch.are_deterministic_algorithms_enabled, torch.use_deterministic_algorithms),
    "grad mode": (torch.is_grad_enabled, torch.set_grad_enabled),
    "the default dtype": (torch.get_default_dtype, torch.set_default_dtype),
    "the default device": (torch.get_default_device, _set_default_device),
}


@contextlib.contextmanager
def kept(importing: str = "") -> Iterator[None]:
    """Undo whatever the block changes of these, and raise `CheckError` if it changed any.

    A file that is `importing` may well set a flag for its own sake. That is undone with a warning.
    """
    settings, overrides = _settings(), internals.overridden_operators()
    owners = {owner: dict(vars(owner)) for owner in _owners()}
    try:
        yield
    finally:
        replaced = [name for owner, names in owners.items() for name in _put_back(owner, names)]
        changed = [name for name, value in _settings().items() if value != settings.get(name)]
        for name, value in settings.items() if changed else ():
            if value is not None:
                _SETTINGS[name][1](value)
        # Whatever else went wrong in the block may have come of this.
        if replaced := replaced + sorted(internals.overridden_operators() - overrides):
            raise CheckError(f"it replaces {', '.join(replaced)}, which every backend depends on")
    if changed and not importing:
        raise CheckError(f"it changes PyTorch's settings for every backend: {', '.join(changed)}")
    if changed:
        undone = f"changes PyTorch's settings on import, which is undone: {', '.join(changed)}"
        print(f"dslbench: warning: {importing} {undone}", file=sys.stderr)


def _settings() -> dict[str, Any]:
    values = dict.fromkeys(_SETTINGS)
    for name, (get, _) in _SETTINGS.items():
        with contextlib.suppress(RuntimeError):  # An older switch, once a newer one contradicts it.
            values[name] = get()
    return values


@functools.cache
def _owners() -> list[Any]:
    """The modules and classes that a check or a time depends on."""
    paths = {name: importlib.import_module(name).__path__ for name in _OURS}
    names = (one.name for name in paths for one in pkgutil.iter_modules(paths[name], f"{name}."))
    modules = list(map(importlib.import_module, (*_OURS, *names, *_ALSO_OURS)))
    defined = (one for m in modules for one in vars(m).values() if _is_class_of(m.__name__, one))
    return [*modules, *defined, *_LIBRARIES, *_CLASSES]


def _is_class_of(module: str, value: Any) -> bool:
    """A record's class builds itself on first use."""
    return type(value) is type and value.__module__ == module


def _put_back(owner: Any, before: dict[str, Any]) -> list[str]:
    """Return the names that had been replaced."""
    now, names = vars(owner), []
    if len(now) == len(before) and all(map(operator.is_, now.values(), before.values())):
        return []
    inherited = {name: None for base in getattr(owner, "__mro__", ())[1:] for name in vars(base)}
    for name in before.keys() | (now.keys() & inherited.keys()):
        old, new = before.get(name), now.get(name)
        own_business = owner in _LIBRARIES and (name.startswith("_") or not callable(old))
        cached = name == "__slotnames__"  # By `copy` and `pickle`.
        if new is old or cached or own_business or internals.wrapped_by_torch(new, old):
            continue
        setattr(owner, name, old) if name in before else delattr(owner, name)
        names.append(f"{owner.__name__}.{name}")
    return sorted(names)
