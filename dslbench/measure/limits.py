"""Calls without the GPU that they are for: each is compiled, and held against its limits."""

import functools
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from dslbench.cases.buckets import BUCKETS
from dslbench.cases.case import Case, Shape
from dslbench.cases.catalog import all_cases, case_named
from dslbench.measure.checker import Function
from dslbench.measure.faults import failing_alone
from dslbench.measure.settings import Scope
from dslbench.measure.trials import Share, Subject, Trial, function_of, unchecked_call
from dslbench.results.names import MODELS, OK, PAPER, SIZES
from ops.shared import tuning
from ops.shared.binding.parts import NoFitWarning
from ops.shared.machine.toolchain import Resources, kernels_used
from ops.shared.tuning.tuner import Chooser

Readers = list[Callable[[], Resources]]


def try_all(scope: Scope, subject: Subject, share: Share) -> list[Trial]:
    """As many candidates as a search would run. A tuned path that none fits is unsupported."""
    function, trials = function_of(subject), []
    for case, shape, dtype in _calls(subject.operator, scope.dtype):
        trials.append(trial := Trial(task=f"{shape} in {dtype}", status=OK))
        arguments = case.arguments(functools.partial(_blank, getattr(torch, dtype)), *shape)
        with failing_alone(trial), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", NoFitWarning)
            compiled(case, function, arguments, _searching)
            for warning in (one for one in caught if one.category is NoFitWarning):
                raise NotImplementedError(str(warning.message))
    return trials


def _calls(name: str, dtype: str | None) -> Iterator[tuple[Case, Shape, str]]:
    """The 16-bit types take the same room, so one stands for both."""
    usual = case_named(name)
    for shape in (usual.full, *BUCKETS.get(name, ())):
        for one in dict.fromkeys([dtype] if dtype else [usual.dtype, "float32"]):
            yield usual, shape, one
    for size in (size for size in SIZES if size not in (PAPER, MODELS)):
        if case := all_cases(size, usual.direction).get(usual.operator):
            yield case, case.full, dtype or case.dtype


def _blank(dtype: torch.dtype, *size: int) -> Tensor:
    """No kernel reads it, so a large one takes no memory. Numbers and indices come of the rest."""
    return (torch.empty if len(size) > 1 else torch.ones)(size, dtype=dtype)


def _searching(tuner: tuning.Tuner, arguments: tuple[Any, ...]) -> dict[str, int]:
    return tuner.fitting(arguments, tuning.budget())[0]


def compiled(case: Case, function: Function, arguments: Sequence[Any], chooser: Chooser) -> Readers:
    """The call's kernels. A backward's forward pass must fit too, but is not among them."""
    with tuning.forced(chooser):
        with kernels_used(launching=False):
            call = unchecked_call(case, function, arguments)
        return resources_of(call, launching=False)


def resources_of(call: Callable[[], object], launching: bool) -> Readers:
    with kernels_used(launching) as kernels:
        call()
    if not kernels:
        raise NotImplementedError("it launches no kernel through a toolchain, so none can be read")
    return kernels
