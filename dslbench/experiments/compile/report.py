"""What the compiled kernels take of the GPU."""

import itertools
from collections.abc import Iterable

import pandas as pd

from dslbench.experiments.compile import CompileRecord
from dslbench.report.chapter import CODE, Chapter, Section
from dslbench.report.paper import groups, records_by
from dslbench.report.tables import Table, cell
from dslbench.report.text import Number, Text
from dslbench.results.names import row_name
from dslbench.results.records import passed
from ops import TIERS


class Report(Chapter):
    def sections(self) -> Iterable[Section]:
        directions = groups(self.paper.frame(CompileRecord), "direction").items()
        yield Section("Kernels", list(itertools.starmap(self._table, directions)), place=CODE + 1)

    def _table(self, direction: str, frame: pd.DataFrame) -> Table:
        labels = self.paper.labels_in(frame)
        columns = list(itertools.product(labels, TIERS))
        rows = [
            [row_name(operator, direction), dtype, *(cell(found.get(c), _largest) for c in columns)]
            for (operator, dtype), same in groups(frame, "operator", "dtype").items()
            for found in [records_by(same, "backend", "variant")]
        ]
        targets = " and ".join(sorted({record.target for record in filter(passed, frame.record)}))
        caption = (
            "Registers of a thread / its bytes of spills and stack / KiB of shared memory "
            f"({direction}, paper sizes, compiled for {targets or 'nothing'}). Of an operator's "
            "kernels, each figure is the largest."
        )
        headers = ["Operator", "Dtype", *((labels[dsl], tier) for dsl, tier in columns)]
        return Table(f"resources-{direction}", caption, headers, [rows], left="ll")


def _largest(record: CompileRecord) -> Text:
    each = ((one.registers, one.spill_bytes, one.shared_bytes) for one in record.compiled)
    registers, spills, shared = map(max, zip(*each, strict=True))
    return registers, " / ", spills, " / ", Number(shared / 1024, ".0f")
