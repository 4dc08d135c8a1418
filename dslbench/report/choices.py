"""What an author chooses of a report: which operators and backends, their names, and the page."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from dslbench.errors import UsageError, require_known
from dslbench.report.fitting import Page
from dslbench.results.names import RESERVED, split_name
from dslbench.results.records import Model, OfOperator, Record
from dslbench.results.store import Results
from ops import BASELINE


@dataclass(frozen=True)
class Choices:
    operators: Sequence[str] = ()
    backends: Sequence[str] = ()
    names: Mapping[str, str] = field(default_factory=dict)
    baseline: str = BASELINE
    page: Page = field(default_factory=Page)

    def alias(self, backend: str) -> str:
        """What stands for a renamed backend in code and in the names of files."""
        if backend not in self.names or backend in (BASELINE, *RESERVED):
            return backend
        words = re.findall("[a-z0-9]+", self.names[backend].lower())
        alias = "_".join(words) or str(sorted(self.names).index(backend))
        return alias if alias[0].isalpha() else f"dsl_{alias}"

    def apply(self, results: Results) -> Results:
        """The chosen records under their new names."""
        labels = {record.backend: record.label for record in results.records.values()}
        self._check(labels, {split_name(record.operator)[0] for record in results.of(OfOperator)})
        replacements: dict[str, str] = {}
        for old, label in self.names.items():
            if self.alias(old) != old:
                replacements |= {labels[old].lower(): label, old.lower(): self.alias(old)}
        kept = filter(self._includes, results.records.values())
        chosen = {record.key: self._shown(record, replacements) for record in kept}
        return Results(_replaced(results.runs, replacements), chosen)

    def _check(self, labels: dict[str, str], operators: set[str]) -> None:
        require_known("operator", self.operators, sorted(operators))
        require_known("backend", [*self.backends, *self.names], sorted(labels))
        if self.baseline != BASELINE:
            rivals = set(self.backends or labels) - {*RESERVED}
            require_known("baseline", [self.baseline], sorted(rivals))
        aliases = {self.alias(name) for name in {*labels, BASELINE, *RESERVED}}
        shown = {self.names.get(name, label) for name, label in labels.items()}
        alike = len(aliases) < len({*labels, BASELINE, *RESERVED})
        if self.names and (alike or len(shown) < len(set(labels.values()))):
            raise UsageError("--rename would give two backends one name")

    def _includes(self, record: Record) -> bool:
        if self.backends and record.backend not in (*self.backends, *RESERVED):
            return False
        narrowed = self.operators and isinstance(record, OfOperator)
        return not narrowed or record.columns()["operator"] in self.operators

    def _shown(self, record: Record, replacements: dict[str, str]) -> Record:
        """A reason may mention a backend, and so may any field that holds several values."""
        changes = {
            name: _replaced(value, replacements)
            for name, value in record.given()
            if name == "reason" or isinstance(value, list | dict | Model)
        }
        label = self.names.get(record.backend, record.label)
        return record.but(**changes, backend=self.alias(record.backend), label=label)


def _replaced(value: Any, replacements: dict[str, str]) -> Any:
    if not replacements:
        return value
    names = "|".join(map(re.escape, sorted(replacements, key=len, reverse=True)))
    pattern = re.compile(f"(?<![a-z0-9])({names})(?![a-z0-9])", re.IGNORECASE | re.ASCII)

    def replace(value: Any) -> Any:
        if isinstance(value, Model):
            return value.but(**{name: replace(part) for name, part in value.given()})
        if isinstance(value, dict):
            return {replace(key): replace(part) for key, part in value.items()}
        if isinstance(value, list):
            return list(map(replace, value))
        if isinstance(value, str):
            return pattern.sub(lambda found: replacements[found[0].lower()], value)
        return value

    return replace(value)
