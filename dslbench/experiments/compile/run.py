"""Compile each operator's kernels, and read their resources.

On a GPU they are those of the tuned configuration. Without one, the kernels are compiled for sm_90
with the H100's shipped winner, or else with the first candidate. The sizes are the paper's.
"""

import functools

import torch

from dslbench.cases.case import Case
from dslbench.cases.catalog import case_named, cases_of
from dslbench.experiments.compile import CompileRecord, Kernel
from dslbench.measure import backends, limits, rehearsals
from dslbench.measure.faults import failing_alone
from dslbench.measure.job import Job
from dslbench.measure.memory import least_bytes
from dslbench.measure.settings import Settings
from dslbench.measure.trials import unchecked_call
from dslbench.options.group import Options
from dslbench.results.names import OK
from ops.shared import tuning
from ops.shared.machine.hardware import capability


def plan(settings: Settings, options: Options) -> list[Job]:
    cases = cases_of(settings.operators, settings.directions)
    return [_job(settings, case) for case in cases if not case.candidates]


def _job(settings: Settings, case: Case) -> Job:
    record = CompileRecord(operator=case.name, dtype=settings.dtype or case.dtype)
    names = [name for name in settings.backends if not backends.is_function(name, case.operator)]
    needed = 0 if settings.interpreted else least_bytes(case, case.full, case.dtype)
    entries, measure = backends.by_tier(record, names), functools.partial(_measure, settings)
    ahead = rehearsals.of_cases([(case, case.full)], record.dtype, settings.device)
    return Job(case.name, entries, measure, least_bytes=needed, rehearsal=ahead)


def _measure(settings: Settings, records: list[CompileRecord]) -> None:
    case, dtype = case_named(records[0].operator), getattr(torch, records[0].dtype)
    arguments = case.inputs(case.full, dtype, settings.device, settings.seed)
    expected = functools.partial(tuning.Tuner.expected, gpu="H100")
    major, minor = capability(torch.device(settings.device))
    for record in records:
        with failing_alone(record):
            backend = backends.require(record.backend, [case.operator], record.variant)
            function = backend.operators[case.operator]
            if settings.interpreted:
                kernels = limits.compiled(case, function, arguments, expected)
            else:
                call = unchecked_call(case, function, arguments)
                call()  # It may tune.
                kernels = limits.resources_of(call, launching=True)
            record.compiled = [Kernel(**read()._asdict()) for read in kernels]
            record.status, record.target = OK, f"sm_{major}{minor}"
