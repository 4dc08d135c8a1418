"""What an author chooses of a report: which operators and backends, their names, and the page."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from dslbench.errors import UsageError, require_known
from dslbench.report.fitting import Page
from dslbench.report.renaming import renaming, rewritten
from dslbench.results.names import RESERVED, split_name
from dslbench.results.records import OfOperator, Record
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
        kept = list(filter(self._includes, results.records.values()))
        runs, shown = results.runs, kept
        if aliases := {old: self.alias(old) for old in self.names if self.alias(old) != old}:
            rename = renaming(results.records.values(), aliases)
            runs, shown = rewritten([runs, kept], rename, keys=rename)
        records = (
            new.but(backend=self.alias(old.backend), label=self.names.get(old.backend, old.label))
            for old, new in zip(kept, shown, strict=True)
        )
        return Results(runs, {record.key: record for record in records})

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
