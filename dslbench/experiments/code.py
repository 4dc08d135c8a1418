"""The `code` experiment: how much code each operator takes, by DSL and tier."""

import itertools
from collections.abc import Sequence

import ops
from dslbench.experiments import Job, labelled, unsupported
from dslbench.metrics.measure import measure, radon_reports
from dslbench.metrics.reach import counted_code
from dslbench.results import Record
from dslbench.settings import Settings

LEAVES_TRACES = False


def plan(settings: Settings) -> list[Job]:
    return [Job(name, _entries(name, settings.backends), _measure) for name in settings.operators]


def measure_all(operators: Sequence[str], backends: Sequence[str]) -> list[Record]:
    return [record for name in operators for record in _measure(_entries(name, backends))]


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


def _count(backend: str, operator: str, tier: str) -> Record:
    counted = counted_code(f"ops.{backend}", operator, tier)
    if not counted:
        return unsupported(f"{backend} has no {operator}")
    return {
        "status": "ok",
        "counted": counted,
        "metrics": measure(counted),
        "radon": radon_reports(counted),
    }
