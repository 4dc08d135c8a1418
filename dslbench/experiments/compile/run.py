"""Compile each operator's kernels, and read their resources.

On a GPU they are those of the tuned configuration. Without one, the kernels are compiled for sm_90
with the H100's shipped winner, or else with the first candidate. The sizes are the paper's.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch

from dslbench.cases.case import Case
from dslbench.cases.catalog import case_named, cases_of
from dslbench.experiments.compile import CompileRecord, Kernel
from dslbench.measure import backends
from dslbench.measure.faults import failing_alone
from dslbench.measure.job import Job
from dslbench.measure.memory import least_bytes
from dslbench.measure.settings import Settings
from dslbench.measure.trials import unchecked_call
from dslbench.options.group import Options
from dslbench.results.names import OK
from ops.shared import tuning
from ops.shared.machine import internals


def plan(settings: Settings, options: Options) -> list[Job]:
    cases = cases_of(settings.operators, settings.directions)
    return [_job(settings, case) for case in cases if not case.candidates]


def _job(settings: Settings, case: Case) -> Job:
    record = CompileRecord(operator=case.name, dtype=settings.dtype or case.dtype)
    names = [name for name in settings.backends if not backends.is_function(name, case.operator)]
    needed = 0 if settings.interpreted else least_bytes(case, case.full, case.dtype)
    measure = functools.partial(_measure, settings)
    return Job(case.name, backends.by_tier(record, names), measure, least_bytes=needed)


def _measure(settings: Settings, records: list[CompileRecord]) -> None:
    case, dtype = case_named(records[0].operator), getattr(torch, records[0].dtype)
    arguments = case.inputs(case.full, dtype, settings.device, settings.seed)
    kernels_of = _compiled if settings.interpreted else _launched
    for record in records:
        with failing_alone(record):
            backend = backends.require(record.backend, [case.operator], record.variant)
            function = backend.operators[case.operator]
            kernels = kernels_of(functools.partial(unchecked_call, case, function, arguments))
            if None in kernels:
                raise RuntimeError("a kernel does not compile")
            if not kernels:
                raise NotImplementedError("it launches no Triton kernel, and only those are read")
            distinct = {kernel.hash: kernel for kernel in kernels}.values()
            record.compiled = [Kernel(**internals.resources(kernel)) for kernel in distinct]
            record.status, record.target = OK, f"sm_{kernels[0].metadata.target.arch}"


def _launched(prepare: Callable[[], Callable[[], object]]) -> list[Any]:
    call = prepare()
    call()  # It may tune.
    with internals.launched_kernels() as kernels:
        call()
    return kernels


def _compiled(prepare: Callable[[], Callable[[], object]]) -> list[Any]:
    with tuning.forced(lambda tuner, arguments: tuner.expected(arguments, "H100")):
        with internals.compile_only():
            call = prepare()
        with internals.compile_only() as kernels:
            call()
    return kernels
