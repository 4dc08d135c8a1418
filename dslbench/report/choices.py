"""What an author chooses of a report: which operators and backends, their names, and the page."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from dslbench.errors import UsageError, require_known
from dslbench.report.fitting import Page
from dslbench.results import STOCK, YARDSTICKS, Record, Results, split_name
from ops import BASELINE

# The fields of a record that may mention a backend.
_PROSE = ("reason", "counted", "allclose", "kernels", "tuning", "compiled", "coverage", "radon")


@dataclass(frozen=True)
class Choices:
    operators: Sequence[str] = ()
    backends: Sequence[str] = ()
    names: Mapping[str, str] = field(default_factory=dict)
    baseline: str = BASELINE
    page: Page = field(default_factory=Page)

    def alias(self, backend: str) -> str:
        """What stands for a renamed backend in code and in the names of files."""
        if backend not in self.names or backend in (BASELINE, STOCK, *YARDSTICKS):
            return backend
        words = re.findall("[a-z0-9]+", self.names[backend].lower())
        alias = "_".join(words) or str(sorted(self.names).index(backend))
        return alias if alias[0].isalpha() else f"dsl_{alias}"

    def apply(self, results: Results) -> Results:
        """The chosen records under their new names, each with its places in the chosen order."""
        records = results.records.values()
        labels = {record["backend"]: record["label"] for record in records}
        self._check(labels, {split_name(r["operator"])[0] for r in records if "operator" in r})
        replacements: dict[str, str] = {}
        for old, label in self.names.items():
            if self.alias(old) != old:
                replacements |= {labels[old].lower(): label, old.lower(): self.alias(old)}
        chosen = {
            key: self._shown(record, replacements)
            for key, record in results.records.items()
            if self._includes(record)
        }
        return Results(_replaced(results.runs, replacements), chosen)

    def _check(self, labels: dict[str, str], operators: set[str]) -> None:
        require_known("operator", self.operators, sorted(operators))
        require_known("backend", [*self.backends, *self.names], sorted(labels))
        if self.baseline != BASELINE:
            rivals = set(self.backends or labels) - {STOCK, *YARDSTICKS}
            require_known("baseline", [self.baseline], sorted(rivals))
        aliases = {self.alias(name) for name in {*labels, BASELINE, STOCK, *YARDSTICKS}}
        shown = {self.names.get(name, label) for name, label in labels.items()}
        alike = len(aliases) < len({*labels, BASELINE, STOCK, *YARDSTICKS})
        if self.names and (alike or len(shown) < len(set(labels.values()))):
            raise UsageError("--rename would give two backends one name")

    def _includes(self, record: Record) -> bool:
        backends = (*self.backends, STOCK, *YARDSTICKS)
        operator = split_name(record.get("operator", ""))[0]
        return (not self.backends or record["backend"] in backends) and (
            not (self.operators and operator) or operator in self.operators
        )

    def _shown(self, record: Record, replacements: dict[str, str]) -> Record:
        backend, operator = record["backend"], split_name(record.get("operator", ""))[0]
        shown = record | {"backend": self.alias(backend)}
        shown["label"] = self.names.get(backend, record["label"])
        shown |= {name: _replaced(record[name], replacements) for name in _PROSE if name in record}
        if backend in self.backends:
            shown["backend_place"] = self.backends.index(backend)
        if operator in self.operators:
            shown["operator_place"] = self.operators.index(operator)
        return shown


def operator_order(record: Record) -> tuple[float, str]:
    return record.get("operator_place", math.inf), record["operator"]


def _replaced(value: Any, replacements: dict[str, str]) -> Any:
    if not replacements:
        return value
    names = "|".join(map(re.escape, sorted(replacements, key=len, reverse=True)))
    pattern = re.compile(f"(?<![a-z0-9])({names})(?![a-z0-9])", re.IGNORECASE | re.ASCII)

    def replace(value: Any) -> Any:
        if isinstance(value, dict):
            return {replace(key): replace(part) for key, part in value.items()}
        if isinstance(value, list):
            return list(map(replace, value))
        if isinstance(value, str):
            return pattern.sub(lambda found: replacements[found[0].lower()], value)
        return value

    return replace(value)
