"""The calls that `check` makes: every dtype, strides, small sizes, edges and tuning candidates."""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterator

import torch
from torch import Tensor

import ops
from dslbench.cases.case import Case, Shape
from dslbench.cases.catalog import case_named
from dslbench.cases.edges import EDGES
from dslbench.measure import backends
from dslbench.measure.checker import Checker, checker_for
from dslbench.measure.faults import failing_alone
from dslbench.measure.settings import Scope
from dslbench.results.names import DTYPES, FORWARD, OK
from dslbench.results.records import Record
from ops.shared import tuning
from ops.shared.binding.catalog import check_call


class Trial(Record):
    KEY = ("task",)

    experiment: str = ""
    backend: str = ""
    task: str


def try_all(scope: Scope, operator: str, name: str) -> list[Trial]:
    case = case_named(operator)
    if case.candidates:
        functions = {case.candidates[name]: ""}
    else:  # Where there is no tuned path, both tiers hold one function.
        tiers = backends.tiers(name)[::-1]
        functions = {ops.get_backend(name, tier).operators[case.operator]: tier for tier in tiers}
    trials: list[Trial] = []

    def trial(tier: str, title: str) -> contextlib.AbstractContextManager[None]:
        trials.append(Trial(task=f"{tier}, " * (len(functions) > 1) + title, status=OK))
        return failing_alone(trials[-1])

    for title, checker in _calls(case, scope):
        for function, tier in functions.items():
            with trial(tier, title), _without_a_search(scope):
                checker.run(function)

    checker = checker_for(case, case.quick, _dtypes(case, scope)[0], scope.device)
    # The interpreter ignores warps and stages.
    ignored = ("num_warps", "num_stages") if scope.interpreted else ()
    for function, tier in functions.items():
        for place in tuning.each_candidate(ignored):
            with trial(tier, f"tuning candidate {place + 1}"):
                checker.run(function)
    return trials


def _dtypes(case: Case, scope: Scope) -> list[torch.dtype]:
    names = [scope.dtype] if scope.dtype else dict.fromkeys([case.dtype, *DTYPES])
    return [getattr(torch, name) for name in names]


def _calls(case: Case, scope: Scope) -> Iterator[tuple[str, Checker]]:
    dtypes = _dtypes(case, scope)
    shapes = [case.quick] if scope.interpreted else [case.quick, case.full]
    for shape, dtype in itertools.product(shapes, dtypes):
        yield f"{shape} in {dtype}", checker_for(case, shape, dtype, scope.device)
    yield from _edges(case, dtypes[0], scope.device)


def _edges(case: Case, dtype: torch.dtype, device: str) -> Iterator[tuple[str, Checker]]:
    """Strides and small sizes for any case, and then the operator's own edges."""
    usual = checker_for(case, case.quick, dtype, device)
    for title, arrange in (("transposed", _transposed), ("sliced", _sliced)):
        moved = [arrange(x) if isinstance(x, Tensor) and x.ndim else x for x in usual.args]
        yield f"{title} tensors", usual.given(moved)

    # Along another axis, a size of 1 often makes a gradient zero.
    axes = case.axes.split()[: None if case.direction == FORWARD else 1]
    for place, size in (*((place, 1) for place in range(len(axes))), (0, 0)):
        shape = (*case.quick[:place], size, *case.quick[place + 1 :])
        if checker := _if_valid(case, shape, dtype, device):
            yield f"{axes[place]} = {size}", checker

    for edge in EDGES:
        if edge.operator == case.operator and (edge.backward or case.direction == FORWARD):
            options = edge.options or {}
            variant = dataclasses.replace(case, arguments=edge.arguments, options=options)
            yield edge.title, checker_for(variant, (), dtype, device)


def _if_valid(case: Case, shape: Shape, dtype: torch.dtype, device: str) -> Checker | None:
    try:
        if not case.reference:
            check_call(case.operator, *case.inputs(shape, dtype, device), **case.options)
        return checker_for(case, shape, dtype, device)
    except (ArithmeticError, AssertionError, IndexError, RuntimeError, ValueError):
        return None


def _transposed(tensor: Tensor) -> Tensor:
    backwards = tuple(reversed(range(tensor.ndim)))
    return tensor.permute(backwards).contiguous().permute(backwards)


def _sliced(tensor: Tensor) -> Tensor:
    """Every second element, from an address that is not aligned."""
    wider = tensor.new_zeros(*tensor.shape[:-1], 2 * tensor.shape[-1] + 1)
    return wider[..., 1::2].copy_(tensor)


def _without_a_search(scope: Scope) -> contextlib.AbstractContextManager[None]:
    if scope.interpreted:
        return contextlib.nullcontext()
    return tuning.forced(lambda tuner, arguments: tuner.candidates(arguments)[0])
