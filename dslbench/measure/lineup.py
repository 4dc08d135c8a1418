"""Who takes part in a case, and with which function."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

import ops
from dslbench.cases.case import Case, Shape
from dslbench.measure import backends, ceilings
from dslbench.measure.accuracy import CheckError
from dslbench.measure.checker import Checker, Function
from dslbench.measure.contest import AnyContender, Contest, Entrant
from dslbench.measure.faults import failing_alone
from dslbench.measure.settings import Settings
from dslbench.measure.trials import checker_for, extreme_values
from dslbench.results.names import DENSE, FLASH, LOOP
from dslbench.results.records import Contender
from ops.shared.machine.hardware import capability


def line_up(
    record: AnyContender,
    settings: Settings,
    tiers: Sequence[str] = ("tuned",),
    yardsticks: Sequence[str] = (),
    case: Case | None = None,
) -> list[AnyContender]:
    """`record` for each DSL in `tiers`, then for PyTorch and the yardsticks, eager and compiled."""
    modes = ("eager",) if settings.interpreted else ("eager", "compiled")
    variants = {ops.BASELINE: modes, DENSE: modes, FLASH: modes[:1], LOOP: modes[:1]}
    if case and case.candidates:
        names = [*case.candidates, *(name for name in settings.backends if name == ops.BASELINE)]
        variants |= dict.fromkeys(case.candidates, ("tuned",))
    else:
        names = [
            name
            for name in settings.backends
            if not backends.timed_only(name)
            or (case and not backends.lacking(name, [case.operator]))
        ]
    return [
        backends.entry(record, name, variant).but(compile_mode=settings.compile_mode)
        for name in (*names, *yardsticks)
        for variant in variants.get(name) or [t for t in tiers if t in backends.tiers(name)]
    ]


def enter_all(
    contest: Contest, records: list[AnyContender], case: Case, shape: Shape, settings: Settings
) -> Checker:
    dtype = getattr(torch, records[0].dtype)
    checker = checker_for(case, shape, dtype, settings.device, settings.seed)
    for record in records:
        with failing_alone(record):
            own = _checker_of(record.backend, case, checker)
            contest.enter(record, function_for(record, case), own)
    # A size may have a kernel of its own. The trials have tried the quick one.
    for title, make in extreme_values(case, shape, dtype, settings.device):
        if shape != case.quick and (extreme := make()):
            contest.each(functools.partial(_try, extreme, title))
    return checker


def _try(checker: Checker, title: str, entrant: Entrant) -> None:
    try:
        if not entrant.is_pytorch:
            checker.run(entrant.function)
    except CheckError as error:
        raise CheckError(f"{title}: {error}") from error


def least_seconds(case: Case, shape: Shape, checker: Checker) -> float:
    """Of a user's operator, only the outputs are sure to be moved whole."""
    inputs, outputs = () if case.candidates else checker.args, checker.reference
    moved = case.moved_bytes(shape, checker.dtype.itemsize, inputs, outputs)
    return ceilings.least_seconds(moved, case.flops(*shape)) if outputs[0].is_cuda else 0


def call_once(name: str, case: Case, shape: Shape, tier: str = "tuned", dtype: str = "") -> None:
    """On a GPU and unchecked, for the tuner to see."""
    operator = backends.require(name, [case.operator], tier).operators[case.operator]
    checker = checker_for(case, shape, getattr(torch, dtype or case.dtype), "cuda")
    checker.bind(operator, checker.workspace())()


def function_for(record: Contender, case: Case) -> Function:
    name = record.backend
    if name == DENSE and case.dense_counterpart:
        return case.dense_counterpart
    if name == FLASH:
        return _flash_attention
    if case.reference:
        return case.candidates.get(name, case.reference)
    tier = "tuned" if name == ops.BASELINE else record.variant
    return backends.require(name, [case.operator], tier).operators[case.operator]


def _checker_of(name: str, case: Case, checker: Checker) -> Checker:
    inputs = tuple(checker.args)
    if name == DENSE and case.dense_counterpart:
        return Checker(case.dense_counterpart, inputs)
    if name == FLASH and capability(inputs[0].device) < (8, 0):
        raise NotImplementedError("FlashAttention-2 needs an Ampere GPU or a later one")
    if name == ops.BASELINE and not case.reference:
        return checker.given(case.for_pytorch(inputs))
    return checker


def _flash_attention(*args: Any, **kwargs: Any) -> Tensor:
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        return F.scaled_dot_product_attention(*args, **kwargs)
