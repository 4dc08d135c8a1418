"""Count each operator's code."""

from collections.abc import Sequence

import ops
from dslbench.cases.catalog import cases_of
from dslbench.experiments.code import CodeRecord, Piece
from dslbench.experiments.code.metrics import measure, radon_reports
from dslbench.experiments.code.reach import counted_code, counted_function
from dslbench.measure import backends
from dslbench.measure.faults import failing_alone
from dslbench.measure.job import Job
from dslbench.measure.settings import Settings
from dslbench.options.group import Options
from dslbench.results.names import FORWARD, OK, split_name
from ops.shared.binding.catalog import backward_parts


def plan(settings: Settings, options: Options) -> list[Job]:
    return jobs_for(settings.operators, settings.directions, settings.backends)


def jobs_for(operators: Sequence[str], directions: Sequence[str], dsls: Sequence[str]) -> list[Job]:
    """A user's own operator has candidates, which may be in any language, and is not counted."""
    rows = [case.name for case in cases_of(operators, directions) if not case.candidates]
    return [Job(row, backends.by_tier(CodeRecord(operator=row), dsls), _measure) for row in rows]


def _measure(records: list[CodeRecord]) -> None:
    for record in records:
        with failing_alone(record):
            counted = _counted(record.backend, record.operator, record.variant)
            record.status, record.counted = OK, counted
            record.metrics, record.radon = measure(counted), radon_reports(counted)


def _counted(backend: str, name: str, tier: str) -> list[Piece]:
    operator, direction = split_name(name)
    package = ops.package_of(backend).__name__
    if not backends.is_function(backend, operator):
        parts = [operator] if direction == FORWARD else backward_parts(operator)
        counted, otherwise = counted_code(package, name, tier, parts), f"{backend} has no {name}"
    elif direction == FORWARD:
        counted = counted_function(package, operator)
        otherwise = f"the source of {backend}'s {operator} lies outside its package"
    else:
        counted = []
        otherwise = f"{backend}'s {operator} is a function, whose count holds its backward"
    if not counted:
        raise NotImplementedError(otherwise)
    return counted
