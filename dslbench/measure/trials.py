"""The small calls that `check` makes, and that a backend must pass before `run` times it."""

import contextlib
import dataclasses
import functools
import itertools
import math
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from pydantic import Field
from torch import Tensor

import ops
from dslbench.cases.case import Case, Shape
from dslbench.cases.catalog import case_named
from dslbench.cases.edges import EDGES
from dslbench.errors import one_line
from dslbench.measure import backends, streams, workspace
from dslbench.measure.accuracy import Error
from dslbench.measure.checker import Checker, Function, GradientChecker, backward_call
from dslbench.measure.faults import failing_alone
from dslbench.measure.series import Series
from dslbench.measure.settings import Scope
from dslbench.results.names import DTYPES, FORWARD, NO_REFERENCE, OK, UNSUPPORTED
from dslbench.results.records import Errors, Record
from ops.shared import tuning
from ops.shared.binding.catalog import backward_parts, check_call
from ops.shared.machine.internals import compiled_in_haste
from ops.shared.tuning.cache import Config
from ops.shared.tuning.tuner import Chooser

Calls = list[tuple[str, Callable[[], Checker | None]]]
"""Each with its title. One that is no valid call of the operator has no checker."""

# Past float16's range for the dtypes that have more, and past that of `exp` in all.
_LARGE = {torch.float16: 32.0, torch.bfloat16: 2.0**17, torch.float32: 2.0**17}


class Trial(Record):
    KEY = ("task",)

    experiment: str = ""
    backend: str = ""
    task: str
    pytorch_ops: list[str] = Field(default=[])


class Subject(NamedTuple):
    """A function under trial."""

    operator: str
    """With its direction."""
    backend: str
    tier: str


class Share(NamedTuple):
    """Of a subject's groups of trials, every `of`-th from `first` on."""

    first: int = 0
    of: int = 1
    brief: bool = False
    """Only the few that cost least."""
    full_size: bool = False
    """Also the checks that `run` makes as it times the case."""


def subjects(operator: str, backend: str) -> dict[str, Subject]:
    """By tier. Where there is no tuned path, both tiers hold one function, and are one subject."""
    case = case_named(operator)
    if case.candidates:
        return {"tuned": Subject(operator, backend, "tuned")} if backend in case.candidates else {}
    if backends.lacking(backend, [case.operator]):
        return {}
    own = {tier: Subject(operator, backend, tier) for tier in backends.tiers(backend)}
    first = {function_of(subject): subject for subject in reversed(own.values())}
    return {tier: first[function_of(subject)] for tier, subject in own.items()}


@compiled_in_haste()
def try_all(scope: Scope, subject: Subject, share: Share) -> list[Trial]:
    case, function, trials = case_named(subject.operator), function_of(subject), list[Trial]()
    if not case.candidates and (reason := backends.idle(subject.backend)):
        return [Trial(task="all checks", status=UNSUPPORTED, reason=reason)]
    names = [scope.dtype] if scope.dtype else dict.fromkeys([case.dtype, *DTYPES])
    dtypes = [getattr(torch, name) for name in names]

    def trial(title: str, make: Callable[[], Checker | None], repeat: bool = False) -> None:
        try:
            checker = make()
        except Exception as error:
            trials.append(Trial(task=title, status=NO_REFERENCE, reason=one_line(error)))
            return
        if checker:
            trials.append(made := Trial(task=title, status=OK))
            with failing_alone(made):
                verdict = checker.run(function)
                if verdict.pytorch_ops:  # A compiler may use PyTorch as it builds the kernel.
                    made.pytorch_ops = checker.run(function).pytorch_ops
                if repeat:
                    _repeat(checker, function, verdict.error, scope.interpreted)

    usual = functools.partial(checker_for, case, case.quick, dtypes[0], scope.device)
    has_the_usual = share.first == 0 and not share.brief
    if has_the_usual:
        with _without_a_search(scope, tuning.likeliest):
            trial(f"{case.quick} in {dtypes[0]}", usual, repeat=True)
    with _without_a_search(scope, _smallest_tile):
        groups = _calls(case, dtypes, scope.device, share)
        for group in itertools.islice(groups, share.first, None, share.of):
            for title, make in group:
                trial(title, make)
    if case.direction != FORWARD:  # The forward pass's candidates are another subject's.
        if _runs_only_forward_kernels(case, subject.backend):
            return trials
        function = _without_a_search(scope, tuning.likeliest)(function)
    # The interpreter ignores warps and stages.
    ignored = ("num_warps", "num_stages") if scope.interpreted else ()
    # Only a call shows how many candidates there are, so one share takes them all.
    for place in tuning.each_candidate(ignored) if has_the_usual else ():
        trial(f"tuning candidate {place + 1}", usual)
    return trials


def checker_for(
    case: Case, shape: Shape, dtype: torch.dtype, device: str, seed: int = 0
) -> Checker:
    inputs, others = (case.inputs(shape, dtype, device, seed ^ other) for other in (0, 2**20))
    operator, stacked = case.reference or case.operator, dtype in case.stacked_roundings
    if case.direction == FORWARD:
        return Checker(operator, inputs, case.options, stacked, others)
    return GradientChecker(operator, inputs, case.options, stacked, case.constant, others=others)


def unchecked_call(case: Case, function: Function, arguments: Sequence[Any]) -> Callable[[], Any]:
    if case.direction == FORWARD:
        return functools.partial(function, *arguments, **case.options)
    return backward_call(function, arguments, case.options, case.constant)


def extreme_values(
    case: Case, shape: Shape, dtype: torch.dtype, device: str, zeros: bool = True
) -> Calls:
    """They take the paths of normal values, so in a dtype that has run they compile nothing."""
    scales = {"zeros": 0.0} if zeros else {}
    scales[f"large values in {dtype}"] = _LARGE[dtype]
    scaled = functools.partial(_scaled, case, shape, dtype, device)
    return [(title, functools.partial(scaled, by)) for title, by in scales.items()]


def _calls(case: Case, dtypes: list[torch.dtype], device: str, share: Share) -> Iterator[Calls]:
    """In groups that need the same kernels. The first group's are those of a candidate."""

    def at(shape: Shape, dtype: torch.dtype = dtypes[0], case: Case = case) -> Callable:
        return functools.partial(checker_for, case, shape, dtype, device)

    if not share.brief:
        yield extreme_values(case, case.quick, dtypes[0], device)
    yield [("sliced tensors", lambda: _arranged(at(case.quick)(), _sliced))]
    if share.brief:
        return
    yield [("transposed tensors", lambda: _arranged(at(case.quick)(), _transposed))]
    for dtype in dtypes[1:]:
        large = extreme_values(case, case.quick, dtype, device, zeros=False)
        yield [(f"{case.quick} in {dtype}", at(case.quick, dtype)), *large]

    # Along another axis, a size of 1 often makes a gradient zero.
    axes = case.axes.split()[: None if case.direction == FORWARD else 1]
    for place, size in (*((place, 1) for place in range(len(axes))), (0, 0)):
        shape = (*case.quick[:place], size, *case.quick[place + 1 :])
        make = functools.partial(_if_valid, case, shape, dtypes[0], device)
        yield [(f"{axes[place]} = {size}", make)]

    for edge in EDGES:
        if edge.operator == case.operator and (edge.backward or case.direction == FORWARD):
            yield [(edge.title, at((), case=edge.of(case, dtypes[0], device)))]
    if share.full_size:
        extremes = extreme_values(case, case.full, dtypes[0], device)
        titled = ((f"{title}, at {case.full}", make) for title, make in extremes)
        yield [(f"{case.full} in {dtypes[0]}", at(case.full)), *titled]


def function_of(subject: Subject) -> Function:
    case = case_named(subject.operator)
    if case.candidates:
        return case.candidates[subject.backend]
    return ops.get_backend(subject.backend, subject.tier).operators[case.operator]


def _runs_only_forward_kernels(backward: Case, backend: str) -> bool:
    """As a product's does, on transposed factors."""
    if backward.candidates or backends.is_function(backend, backward.operator):
        return False
    parts = backward_parts(backward.operator)
    return backward.operator in parts and backward.name not in parts


def _repeat(checker: Checker, function: Function, error: Error, interpreted: bool) -> None:
    series = Series(checker, function)
    if not (interpreted or workspace.SANITIZER_VARIABLE in os.environ):
        series.between()
        streams.kernels_of(series)
    for _ in range(4):
        series.between()
        series()
    series.finish(error)


def _scaled(case: Case, shape: Shape, dtype: torch.dtype, device: str, by: float) -> Checker | None:
    """None where the exact result is not finite in this dtype.

    Large values make many results hang on a rounding, so those need only be finite.
    """

    def arguments(random: Callable[..., Tensor], *shape: int) -> tuple[Any, ...]:
        # A scalar keeps its value, or `beta = 0` would need another kernel.
        return case.arguments(lambda *size: (by if size else 1) * random(*size), *shape)

    stacked = tuple(_LARGE)
    scaled = dataclasses.replace(case, arguments=arguments, stacked_roundings=stacked)
    if not (checker := _if_valid(scaled, shape, dtype, device)):
        return None
    if by:
        checker.limits = Errors(max=sys.float_info.max, rms=sys.float_info.max)
    limit = torch.finfo(dtype).max / 2
    finite = all((one.abs() < limit).all() for one in checker.expected if one.is_floating_point())
    return checker if finite and checker.pytorch_is_finite else None


def _if_valid(case: Case, shape: Shape, dtype: torch.dtype, device: str) -> Checker | None:
    try:
        if not case.reference:
            check_call(case.operator, *case.inputs(shape, dtype, device), **case.options)
        return checker_for(case, shape, dtype, device)
    except (ArithmeticError, AssertionError, IndexError, RuntimeError, ValueError):
        return None


def _arranged(checker: Checker, arrange: Callable[[Tensor, int], Tensor]) -> Checker:
    args = enumerate(checker.args)
    return checker.given(
        [arrange(x, at) if isinstance(x, Tensor) and x.ndim else x for at, x in args]
    )


def _transposed(tensor: Tensor, place: int) -> Tensor:
    backwards = tuple(reversed(range(tensor.ndim)))
    return tensor.permute(backwards).contiguous().permute(backwards)


def _sliced(tensor: Tensor, place: int) -> Tensor:
    """From an address that is not aligned, and with other strides than its neighbours."""
    step = 2 + place % 2
    wider = tensor.new_zeros(*tensor.shape[:-1], step * tensor.shape[-1] + 1)
    return wider[..., 1::step].copy_(tensor)


@contextlib.contextmanager
def _without_a_search(scope: Scope, chooser: Chooser) -> Iterator[None]:
    with contextlib.nullcontext() if scope.interpreted else tuning.forced(chooser):
        yield


def _smallest_tile(tuner: tuning.Tuner, arguments: tuple[Any, ...]) -> Config:
    """It compiles soonest, and gives a small call the most programs and loop steps."""

    def of_a_warp(config: Config) -> float:
        blocks = (size for name, size in config.items() if name.startswith("BLOCK_"))
        return math.prod(blocks) / config.get("num_warps", 1)

    candidates = tuner.candidates(arguments)
    # Where a kernel is laid out by hand, a smaller tile may well take longer.
    return min(candidates, key=of_a_warp) if "num_stages" in candidates[0] else candidates[0]
