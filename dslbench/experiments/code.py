"""The `code` experiment: how much code each operator takes, by DSL and tier."""

import itertools
from collections.abc import Sequence

import ops
from dslbench import backends
from dslbench.cases import case_named
from dslbench.experiments import Job, labelled, unsupported
from dslbench.metrics.measure import measure, radon_reports
from dslbench.metrics.reach import counted_code, counted_function
from dslbench.results import DIRECTIONS, FORWARD, Record, row_name, split_name
from dslbench.settings import Settings
from ops.shared.binding.catalog import backward_parts

LEAVES_TRACES = False


def plan(settings: Settings) -> list[Job]:
    names = _rows(settings.operators, settings.directions)
    return [Job(name, _entries(name, settings.backends), _measure) for name in names]


def measure_all(
    operators: Sequence[str], dsls: Sequence[str], directions: Sequence[str] = DIRECTIONS
) -> list[Record]:
    names = _rows(operators, directions)
    return [record for name in names for record in _measure(_entries(name, dsls))]


def _rows(operators: Sequence[str], directions: Sequence[str]) -> list[str]:
    """A user's own operator has candidates, which may be in any language, and is not counted."""
    return [
        row_name(operator, direction)
        for direction, operator in itertools.product(directions, operators)
        if not case_named(operator).candidates
        and (direction == FORWARD or backward_parts(operator))
    ]


def _entries(operator: str, names: Sequence[str]) -> list[Record]:
    return [
        {"experiment": "code", "operator": operator, **labelled(name), "variant": tier}
        for name in backends.compared(names)
        if name != ops.BASELINE
        for tier in backends.tiers(name)
    ]


def _measure(entries: list[Record]) -> list[Record]:
    return [
        entry | _count(entry["backend"], entry["operator"], entry["variant"]) for entry in entries
    ]


def _count(backend: str, name: str, tier: str) -> Record:
    operator, direction = split_name(name)
    package = ops.package_of(backend).__name__
    if not backends.is_function(backend, operator):
        parts = [operator] if direction == FORWARD else backward_parts(operator)
        if not (counted := counted_code(package, name, tier, parts)):
            return unsupported(f"{backend} has no {name}")
    elif direction != FORWARD:
        return unsupported(f"{backend}'s {operator} is a function, whose count holds its backward")
    elif not (counted := counted_function(package, operator)):
        return unsupported(f"the source of {backend}'s {operator} lies outside its package")
    return {
        "status": "ok",
        "counted": counted,
        "metrics": measure(counted),
        "radon": radon_reports(counted),
    }
