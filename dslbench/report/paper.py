"""The chosen results, as DataFrames in the order in which the report shows them."""

from typing import Any

import pandas as pd

from dslbench.report.choices import Choices
from dslbench.report.text import shortened
from dslbench.results.names import DIRECTIONS, RESERVED, split_name
from dslbench.results.records import OfOperator, Record
from dslbench.results.store import Results
from ops import BASELINE


class Paper:
    def __init__(self, results: Results, choices: Choices | None = None) -> None:
        self._choices = choices = choices or Choices()
        self.results = choices.apply(results)
        self.page, self.alias = choices.page, choices.alias
        self.baseline = choices.alias(choices.baseline)
        found = {record.backend: record.label for record in self.results.records.values()}
        self.labels = {name: found[name] for name in sorted(found, key=self._backend_place)}
        self.short_labels = {name: shortened(label, 24) for name, label in self.labels.items()}
        """For the evaluation, which has little room."""

    @property
    def baseline_label(self) -> str:
        """PyTorch is the faster of eager and compiled."""
        return "best " * (self.baseline == BASELINE) + self.short_labels.get(
            self.baseline, "PyTorch"
        )

    def frame(self, kind: type[Record]) -> pd.DataFrame:
        """A row for each record of this type, which is in the column `record`.

        Operators are in the chosen order, and the forward passes first.
        """
        records = sorted(self.results.of(kind), key=self._operator_place)
        rows = [{"variant": "", **record.columns(), "record": record} for record in records]
        return pd.DataFrame(rows, columns=None if rows else ["record"])

    def labels_in(self, frame: pd.DataFrame) -> dict[str, str]:
        found = dict(zip(frame.backend, frame.label, strict=True))
        return {name: found[name] for name in self.labels if name in found}

    def _backend_place(self, name: str) -> tuple[Any, ...]:
        """Unless chosen otherwise: the DSLs by name, then PyTorch, then the yardsticks."""
        chosen = [*map(self.alias, self._choices.backends), name]
        return chosen.index(name), name in RESERVED, name == BASELINE, name

    def _operator_place(self, record: Record) -> tuple[Any, ...]:
        if not isinstance(record, OfOperator):
            return ()
        operator, direction = split_name(record.operator)
        chosen = [*self._choices.operators, operator]
        return DIRECTIONS.index(direction), chosen.index(operator), record.operator


def groups(frame: pd.DataFrame, *columns: str, sort: bool = False) -> dict[Any, pd.DataFrame]:
    """By one column's value, or by a tuple of several. With no rows there are no groups."""
    return dict(iter(frame.groupby(_keys(columns), sort=sort))) if len(frame) else {}


def records_by(frame: pd.DataFrame, *columns: str) -> dict[Any, Any]:
    """The same for records that the columns tell apart. Of two that they do not, the later."""
    return frame.set_index(_keys(columns)).record.to_dict() if len(frame) else {}


def _keys(columns: tuple[str, ...]) -> str | list[str]:
    return list(columns) if len(columns) > 1 else columns[0]
