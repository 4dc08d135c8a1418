"""The `code` experiment: how much code each operator takes, by DSL and tier."""

import itertools
from collections.abc import Sequence

import ops
from dslbench.experiments import Job, labelled, unsupported
from dslbench.metrics.measure import measure, radon_reports
from dslbench.metrics.reach import counted_code
from dslbench.results import DIRECTIONS, FORWARD, Record, row_name, split_name
from dslbench.settings import Settings
from ops.shared.binding import backward_parts

LEAVES_TRACES = False


def plan(settings: Settings) -> list[Job]:
    names = _rows(settings.operators, settings.directions)
    return [Job(name, _entries(name, settings.backends), _measure) for name in names]


def measure_all(
    operators: Sequence[str], backends: Sequence[str], directions: Sequence[str] = DIRECTIONS
) -> list[Record]:
    names = _rows(operators, directions)
    return [record for name in names for record in _measure(_entries(name, backends))]


def _rows(operators: Sequence[str], directions: Sequence[str]) -> list[str]:
    return [
        row_name(operator, direction)
        for direction, operator in itertools.product(directions, operators)
        if direction == FORWARD or backward_parts(operator)
    ]


def _entries(operator: str, backends: Sequence[str]) -> list[Record]:
    dsls = [name for name in backends if name != ops.BASELINE]
    return [
        {"experiment": "code", "operator": operator, **labelled(name), "variant": tier}
        for name, tier in itertools.product(dsls, ops.TIERS)
    ]


def _measure(entries: list[Record]) -> list[Record]:
    return [
        entry | _count(entry["backend"], entry["operator"], entry["variant"]) for entry in entries
    ]


def _count(backend: str, name: str, tier: str) -> Record:
    operator, direction = split_name(name)
    parts = [operator] if direction == FORWARD else backward_parts(operator)
    counted = counted_code(f"ops.{backend}", name, tier, parts)
    if not counted:
        return unsupported(f"{backend} has no {name}")
    return {
        "status": "ok",
        "counted": counted,
        "metrics": measure(counted),
        "radon": radon_reports(counted),
    }
