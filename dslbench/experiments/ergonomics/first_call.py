"""The further steps of a wait, in the process whose import was timed."""

import functools
import time
from pathlib import Path
from typing import Any

import torch

import ops
from dslbench.cases.case import Shape
from dslbench.cases.catalog import case_named
from dslbench.experiments.ergonomics import DTYPE
from dslbench.measure import devices
from dslbench.measure.accuracy import limits_for, measure_error
from ops.shared import tuning
from ops.shared.machine.toolchain import kernels_used
from ops.shared.tuning.cache import Config
from ops.torch import functional

# Such sizes grow by as much. The smaller ones are heads and windows, which kernels may well fix.
_GROWTH = 256


class FirstCall:
    """Of a plain kernel at the paper sizes, with no search. Without a GPU it only compiles."""

    def __init__(self, backend: str, operator: str, device: str, seed: int) -> None:
        self._case, self._device, self._seed = case_named(operator), device, seed
        self._function = ops.get_backend(backend, "plain").operators[operator]
        self._gpu = "H100" if device == "cpu" else torch.cuda.get_device_name()
        self._configs: dict[tuning.Tuner, Config] = {}
        self._inputs = self._inputs_at(self._case.full)

    def seconds(self) -> float:
        devices.synchronize(self._device)
        started = time.perf_counter()
        self._result = self._call(*self._inputs)
        devices.synchronize(self._device)
        return time.perf_counter() - started

    def check(self) -> None:
        """The very result that was waited for."""
        if self._device != "cpu":
            wide = (x.float() if isinstance(x, torch.Tensor) else x for x in self._inputs)
            expected = getattr(functional, self._case.operator)(*wide)
            measure_error(self._result, expected).require(limits_for(self._result.dtype))

    def compiles_sizes_in(self) -> bool:
        """Whether a call at other sizes, in the same configuration, adds a file to any cache."""
        inputs = self._inputs_at(tuple(x + _GROWTH * (x >= _GROWTH) for x in self._case.full))
        before = set(Path.home().rglob("*"))
        self._call(*inputs)
        return bool(set(Path.home().rglob("*")) - before)

    def _inputs_at(self, shape: Shape) -> tuple[Any, ...]:
        return self._case.inputs(shape, getattr(torch, DTYPE), self._device, self._seed)

    def _call(self, *inputs: Any) -> Any:
        with tuning.forced(self._config):
            if self._device != "cpu":
                return self._function(*inputs)
            with kernels_used(launching=False) as kernels:
                self._function(*inputs)
        if not kernels:
            raise NotImplementedError("it compiles no kernel through a toolchain, and needs a GPU")
        return None

    def _config(self, tuner: tuning.Tuner, arguments: tuple[Any, ...]) -> Config:
        if tuner not in self._configs:
            self._configs[tuner] = tuner.expected(arguments, self._gpu)
        return self._configs[tuner]


_first_call = functools.cache(FirstCall)


def prepare(*call: Any) -> None:
    _first_call(*call)


def time_it(*call: Any) -> float:
    return _first_call(*call).seconds()


def check_and_resize(*call: Any) -> bool:
    _first_call(*call).check()
    return _first_call(*call).compiles_sizes_in()
