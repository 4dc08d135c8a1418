"""Compiling for a job before its turn, while the GPU is too busy for any time or any search."""

import contextlib
import functools
import gc
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

import ops
from dslbench.cases.case import Case, Shape
from dslbench.cases.catalog import case_named
from dslbench.measure import backends
from dslbench.measure.checker import Function
from dslbench.measure.contest import as_one_graph
from dslbench.measure.faults import failing_alone
from dslbench.measure.job import Rehearsal
from dslbench.measure.lineup import function_for
from dslbench.measure.memory import input_bytes
from dslbench.measure.trials import unchecked_call
from dslbench.measure.workspace import Workspace
from dslbench.results.names import COMPILED, RESERVED
from dslbench.results.records import Contender, Record
from ops.shared import tuning
from ops.shared.machine import internals, toolchain
from ops.shared.tuning.cache import Config

# The inputs, a copy of them, and outputs or gradients as large.
_INPUTS_HELD = 3


def has_kernels(record: Record) -> bool:
    return record.backend not in (ops.BASELINE, *RESERVED)


def is_compiled(record: Record) -> bool:
    """By `torch.compile`. A process that has rehearsed it must never time it."""
    return record.variant == "compiled" or record.backend == COMPILED


def perform(rehearsal: Rehearsal, records: list[Record]) -> None:
    try:
        rehearsal.compile(records)
    finally:
        gc.collect()
        gc.freeze()  # Or each later collection would walk the compilers and all their kernels.
        torch.cuda.empty_cache()  # Many workers share the GPU.


@functools.cache
def start_the_compiler() -> None:
    """That takes seconds, which belong to no case."""
    torch.compile(torch.neg)(torch.ones(2, device="cuda"))


@contextlib.contextmanager
def rehearsing(record: Record) -> Iterator[None]:
    """An error in here is left for the job to meet."""
    with failing_alone(record.but()), contextlib.ExitStack() as stack:
        if is_compiled(record):
            stack.enter_context(internals.compiled_on_a_busy_gpu())
            start_the_compiler()
            torch.compiler.reset()
        stack.enter_context(tuning.forced(_compiling_its_search))
        yield


def first_call(record: Record, call: Callable[[], object]) -> None:
    """The seconds that it takes count as a contender's first call's."""
    started = time.perf_counter()
    call()
    if isinstance(record, Contender):
        record.first_call_seconds = (record.first_call_seconds or 0) + time.perf_counter() - started


def of_cases(
    calls: Sequence[tuple[Case, Shape]], dtype: str, device: str, pytorch: bool = False
) -> Rehearsal:
    """Each DSL's likely kernels. With `pytorch`, the job has it compile these very calls too."""
    named = [((case.name, case.size, case.call), shape) for case, shape in calls]
    most = max(input_bytes(case, shape, dtype) for case, shape in calls)
    compile = functools.partial(_compile, named, dtype, device, pytorch)
    return Rehearsal(compile, _INPUTS_HELD * most)


def _compile(
    named: Sequence[tuple[tuple[str, str, str], Shape]],
    dtype: str,
    device: str,
    pytorch: bool,
    records: list[Any],
) -> None:
    for names, shape in named:
        case = case_named(*names)
        make = functools.partial(case.inputs, shape, getattr(torch, dtype), device)
        inputs = functools.cache(make)
        for function, record in _kernels(case, records).items():
            with rehearsing(record):
                with toolchain.compile_only():  # A backward's forward pass is in none of its times.
                    call = unchecked_call(case, function, inputs())
                first_call(record, toolchain.compile_only()(call))
        for record in filter(is_compiled, records) if pytorch else ():
            with rehearsing(record):
                first_call(record, _compiled_call(case, record, inputs()))


def _kernels(case: Case, records: list[Record]) -> dict[Function, Record]:
    """Of two tiers with one function, the first enters."""
    own = () if case.candidates else filter(has_kernels, reversed(records))
    return {
        ops.get_backend(record.backend, record.variant or "tuned").operators[case.operator]: record
        for record in own
        if backends.support(record.backend, case.operator) not in ("-", "function")
    }


def _compiled_call(case: Case, record: Contender, inputs: tuple[Any, ...]) -> Callable[[], object]:
    if record.backend == ops.BASELINE:
        inputs = case.for_pytorch(inputs)
    function = as_one_graph(function_for(record, case), record.compile_mode)
    return unchecked_call(case, function, Workspace(inputs, {}).args)


def _compiling_its_search(tuner: tuning.Tuner, arguments: tuple[Any, ...]) -> Config:
    first, *others = shortlist = tuner.shortlist(arguments, torch.cuda.get_device_name())
    if internals.compiling.get():
        for config in others:
            tuner.launch(*arguments, **config)
    elif others and not torch.cuda.is_current_stream_capturing():
        with toolchain.ordinary_launches(), toolchain.compile_only():
            for config in shortlist:
                tuner.launch(*arguments, **config)
    return first
