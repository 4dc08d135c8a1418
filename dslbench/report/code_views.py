"""The records of the `code` experiment, grouped as the report shows them."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass

from dslbench.metrics.measure import measure
from dslbench.metrics.reach import Piece
from dslbench.report.choices import operator_order
from dslbench.report.views import by_direction, coverages, group, labels
from dslbench.results import FORWARD, Record, passed
from ops import TIERS


@dataclass(frozen=True)
class Total:
    """Over operators that all of some DSLs have."""

    operators: list[str]
    records: dict[str, Record]


@dataclass(frozen=True)
class CodeSet:
    """One tier in one direction."""

    tier: str
    direction: str
    labels: dict[str, str]
    operators: dict[str, dict[str, Record]]

    @property
    def name(self) -> str:
        return self.tier + f"-{self.direction}" * (self.direction != FORWARD)

    @functools.cached_property
    def totals(self) -> list[Total]:
        has = {
            dsl: {name for name, rows in self.operators.items() if passed(rows.get(dsl))}
            for dsl in self.labels
        }
        return [
            Total(
                covered,
                {
                    dsl: _total(self.operators[name][dsl] for name in covered)
                    for dsl in self.labels
                    if has[dsl] >= set(covered)
                },
            )
            for covered in coverages(has.values())
        ]


def code_sets(records: list[Record]) -> list[CodeSet]:
    found = []
    for direction, directed in by_direction(sorted(records, key=operator_order)).items():
        for tier in TIERS:
            if rows := [record for record in directed if record["variant"] == tier]:
                operators = {
                    name: {record["backend"]: record for record in same}
                    for (name,), same in group(rows, "operator").items()
                }
                found.append(CodeSet(tier, direction, labels(rows), operators))
    return found


def _total(records: Iterable[Record]) -> Record:
    """What is one operator's helper and another's own code is no helper of the whole."""
    pieces: dict[str, Piece] = {}
    for piece in (piece for record in records for piece in record["counted"]):
        if piece["name"] not in pieces or not piece["helper"]:
            pieces[piece["name"]] = piece
    return {"status": "ok", "counted": list(pieces.values()), "metrics": measure(pieces.values())}
