"""Plans under the interpreter, which has no compiled kernels to start."""

import contextlib
import ctypes
import dataclasses

import pytest
import torch
from torch.utils._python_dispatch import _disable_current_modes
from triton.runtime.interpreter import InterpretedFunction
from triton.tools.tensor_descriptor import TensorDescriptor

from ops.shared.machine import internals
from ops.shared.machine.precision import tf32_allowed

_run = InterpretedFunction.run


@dataclasses.dataclass(frozen=True)
class Compiled:
    """Like a compiled kernel it is wrong for other constants or alignments, but says so."""

    function: InterpretedFunction
    assumptions: dict

    def __call__(self, x, y, z, stream, *arguments):
        given = zip(self.assumptions.items(), arguments, strict=True)
        values = {name: _restored(value, assumed) for (name, assumed), value in given}
        assert _assumptions(self.function, values) == self.assumptions
        _run(self.function, grid=(x, y, z), warmup=False, **values)


def _assumptions(function, values):
    hints = function.fn.__annotations__
    return {
        name: value if "constexpr" in str(hints.get(name)) else _kind(value)
        for name, value in values.items()
    }


def _kind(value):
    if isinstance(value, torch.Tensor):
        return {"dtype": value.dtype, "aligned": value.data_ptr() % 16 == 0}
    if isinstance(value, TensorDescriptor):
        return _kind(value.base) | {"block": tuple(value.block_shape)}
    if isinstance(value, tuple):
        return [*map(_kind, value)]
    return (value == 1, value % 16 == 0) if type(value) is int else type(value)


def _restored(value, assumed):
    """The interpreter takes only a tensor's address and dtype, so one element will do."""
    if isinstance(value, TensorDescriptor):
        return dataclasses.replace(value, base=_restored(value.base, assumed))
    if not isinstance(assumed, dict):
        return value
    memory = (ctypes.c_char * assumed["dtype"].itemsize).from_address(value)
    return torch.frombuffer(memory, dtype=assumed["dtype"])


@contextlib.contextmanager
def _recorded_launches(steps):
    def run_and_keep(function, *args, grid, warmup, **kwargs):
        with _disable_current_modes():
            _run(function, *args, grid=grid, warmup=warmup, **kwargs)
        values = dict(zip(function.arg_names, args, strict=False))
        values |= {name: kwargs[name] for name in function.arg_names if name in kwargs}
        sizes = *(grid(values) if callable(grid) else grid), 1, 1
        start = Compiled(function, _assumptions(function, values))
        steps.append(internals.Launched(start, sizes[:3], tuple(values.values())))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(InterpretedFunction, "run", run_and_keep)
        yield


def _state():
    modes = torch._C._len_torch_dispatch_stack() or torch.is_autocast_enabled("cpu")
    return None if modes or internals.transforming() else (-1, tf32_allowed())


def plan_on_the_cpu(monkeypatch):
    monkeypatch.setattr(internals, "recorded_launches", _recorded_launches)
    monkeypatch.setattr(internals, "gpu_state", _state)
    monkeypatch.setattr(internals, "stream_getter", lambda: abs)
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: False)
