"""Check every backend on an operator's case, and enter those that pass into its contest."""

import itertools
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

import ops
from dslbench.accuracy import CheckError
from dslbench.cases import Case
from dslbench.checking import Checker, tensors_of
from dslbench.contest import Contest, Entrant, failing_alone
from dslbench.experiments import failure, lacking, unsupported
from dslbench.results import DENSE, FLASH, Record
from dslbench.settings import Settings
from ops.shared.machine.hardware import capability


def check_all(
    settings: Settings, case: Case, shape: tuple[int, ...], records: list[Record]
) -> tuple[Contest, Checker]:
    dtype = getattr(torch, records[0]["dtype"])
    checker = case.checker(shape, dtype, settings.device, settings.seed)
    contest = Contest(settings)
    for record in records:
        with failing_alone(record):
            _enter(contest, record, case, checker)
    return contest, checker


def _enter(contest: Contest, record: Record, case: Case, checker: Checker) -> None:
    name, operator, inputs = record["backend"], case.operator, tuple(checker.args)
    if name == DENSE and case.dense_counterpart:
        contest.enter(record, case.dense_counterpart, Checker(case.dense_counterpart, inputs))
    elif name == FLASH and capability(inputs[0].device) < (8, 0):
        record.update(unsupported("FlashAttention-2 needs an Ampere GPU or a later one"))
    elif name == FLASH:
        contest.enter(record, _flash_attention, checker)
    elif case.reference:
        contest.enter(record, case.candidates.get(name, case.reference), checker)
    elif missing := lacking(name, [operator]):
        record.update(missing)
    elif name == ops.BASELINE:
        function = ops.get_backend(name).operators[operator]
        contest.enter(record, function, checker.given(case.for_pytorch(inputs)))
    else:
        function = ops.get_backend(name, record["variant"]).operators[operator]
        contest.enter(record, function, checker)


def _flash_attention(*args: Any, **kwargs: Any) -> Tensor:
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        return F.scaled_dot_product_attention(*args, **kwargs)


def cross_check(entrants: list[Entrant], binding: bool) -> None:
    """Record `allclose` against every other entrant. Where it is `binding`, a DSL must pass it."""
    for entrant in entrants:
        entrant.note({"allclose": {}})
    for one, other in itertools.permutations(entrants, 2):
        pairs = zip(tensors_of(one.output), tensors_of(other.output), strict=True)
        close = all(torch.allclose(*pair, rtol=0.01, atol=0.01) for pair in pairs)
        one.records[0]["allclose"][other.name] = close
        if binding and not close and one.records[0]["backend"] != ops.BASELINE:
            one.note(failure(CheckError(f"not allclose(rtol=0.01, atol=0.01) to {other.name}")))
