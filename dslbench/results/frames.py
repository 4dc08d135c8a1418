"""Records as tidy DataFrames."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from dslbench.results.records import Record, Timed
from dslbench.results.store import Results

_FIRST = ("experiment", "operator", "direction", "size", "dtype", "backend", "variant", "status")


def by_record(records: Iterable[Record], results: Results) -> pd.DataFrame:
    return _frame([_row(record, results) for record in records], "seconds")


def by_sample(records: Iterable[Record], results: Results) -> pd.DataFrame:
    """Each clock's column holds one sample in place of the median."""
    rows = []
    for record in records:
        samples: dict[tuple[int, int], dict[str, float]] = {}
        clocks = record.clocks() if isinstance(record, Timed) else {}
        for clock, rounds in clocks.items():
            for turn, times in enumerate(rounds):
                for place, seconds in enumerate(times):
                    samples.setdefault((turn, place), {})[clock] = seconds
        row = _row(record, results) | dict.fromkeys(clocks)
        rows += [row | {"round": r, "sample": s} | times for (r, s), times in samples.items()]
    return _frame(rows, "round", "sample", "seconds")


def _row(record: Record, results: Results) -> dict[str, Any]:
    found = results.runs[record.run].environment
    return record.columns() | {"hardware": found.hardware, "timer": found.timer}


def _frame(rows: list[dict[str, Any]], *leading: str) -> pd.DataFrame:
    frame = pd.DataFrame(rows)
    return frame.reindex(columns=list(dict.fromkeys([*_FIRST, *leading, *frame.columns])))
