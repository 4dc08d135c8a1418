"""CSV files."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from dslbench.report.paper import Paper
from dslbench.results import frames
from dslbench.results.records import Timed, passed

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def sheet(paper: Paper, header: Sequence[str], rows: Iterable[Sequence[object]]) -> pd.DataFrame:
    """With a last column that tells a GPU's times from the interpreter's."""
    timer = paper.results.environment.timer
    return pd.DataFrame([[*row, timer] for row in rows], columns=[*header, "Timer"], dtype=object)


def time_in(record: Timed | None, scale: float, spec: str) -> str:
    """A time that was not measured has an empty cell."""
    return format(scale * record.seconds, spec) if passed(record) else ""


def all_times(paper: Paper) -> pd.DataFrame:
    """A row for each time of each record. One that did not pass has a row with no value."""
    records = paper.results.of(Timed)
    frame = frames.by_record(records, paper.results)
    fields = {name for record in records for name in record.KEY}
    last = list(frame).index("seconds")
    identity = [
        name
        for at, name in enumerate(frame)
        if at < last or name in {*fields, "timer", "pytorch_ops"}
    ]
    clocks = [name for name in frame if str(name).endswith("seconds")]
    long = frame.convert_dtypes().melt(identity, clocks, "quantity", ignore_index=False)
    long.loc[long.status != "ok", "value"] = None
    main = long.quantity == "seconds"
    long.loc[main, "quantity"] = [record.quantity for record in records]
    long = long[long.value.notna() | (main & (long.status != "ok"))].sort_index(kind="stable")
    return long.assign(quantity=long.quantity.str.removesuffix("_seconds"), unit="s")


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    safe = frame.astype(object).map(_as_text).rename(columns=_as_text)
    safe.to_csv(path, index=False, lineterminator="\r\n", errors="replace")


def _as_text(value: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    risky = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{value}" if risky else value
