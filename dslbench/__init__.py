"""Checks, times and measures the operators of `ops`, and writes a paper's tables and figures."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from dslbench.cases.operator import Operator

if TYPE_CHECKING:
    from pandas import DataFrame

__all__ = ["Operator", "load"]


def load(path: str | os.PathLike[str], *, samples: bool = False) -> "DataFrame":
    """A results folder or file, with a row for each record, or for each of its `samples`."""
    # Late, since every worker imports this package and none needs pandas.
    from dslbench.experiments import load_results
    from dslbench.results import frames

    results = load_results(Path(path).expanduser())
    return (frames.by_sample if samples else frames.by_record)(results.records.values(), results)
