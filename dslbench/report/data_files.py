"""The report's files for other programs."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from pathlib import Path

from dslbench.report.moe_tables import POINT_TITLES
from dslbench.report.paper import Paper
from dslbench.report.statistics import seconds
from dslbench.report.sweep_views import Sweep
from dslbench.report.views import labels
from dslbench.results import Record, passed

Rows = Iterator[Sequence[object]]
"""The header first. A time that was not measured has an empty cell."""

# Whatever was run, the operators' first columns are these.
_FIRST_COLUMNS = (
    ("ninetoothed", "tuned", "NineToothed"),
    ("triton", "tuned", "Triton"),
    ("torch", "eager", "PyTorch"),
)
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_all(paper: Paper, folder: Path) -> None:
    results = paper.results
    log = results.environment["collect_env"] + "\n"
    (folder / "torch.utils.collect_env.log").write_text(log, encoding="utf-8")
    if code := list(filter(passed, results.of("code"))):
        for name in ("cc", "mi", "raw", "hal"):
            reports = {
                f"{r['backend']}/{r['variant']}/{r['operator']}": r["radon"][name] for r in code
            }
            _write_json(folder / f"{name}.json", reports)
    sheets = {f"sweep_{sweep.name}": _sweep(sweep) for sweep in paper.sweeps}
    sheets |= {"microbenchmark_data": _operators(paper), "moe_data": _moe(paper)}
    for name, rows in (sheets | {"gather_data": _gather(paper)}).items():
        _write_csv(folder / f"{name}.csv", rows, results.environment["timer"])
    # Of several models or dtypes, the newest takes the name.
    for record in sorted(results.of("generate"), key=lambda record: record["run"]):
        _write_json(folder / f"infer_{record['max_new_tokens']}_{record['backend']}.json", record)


def _write_json(path: Path, content: object) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n")


def _write_csv(path: Path, rows: Rows, timer: str) -> None:
    header, *body = rows
    if body:
        with path.open("w", newline="", encoding="utf-8", errors="replace") as file:
            lines = [[*header, "Timer"], *([*row, timer] for row in body)]
            csv.writer(file).writerows(map(_as_text, lines))


def _as_text(row: Iterable[object]) -> list[str]:
    """A spreadsheet would run a cell that starts like a formula. No figure here is negative."""
    texts = map(str, row)
    return ["'" * text.lstrip(" ").startswith(_FORMULA_STARTS) + text for text in texts]


def _milliseconds(record: Record | None) -> str:
    return f"{1e3 * seconds(record):.6g}" if record and passed(record) else ""


def _microseconds(record: Record | None) -> str:
    return f"{1e6 * seconds(record):.3f}" if record and passed(record) else ""


def _operators(paper: Paper) -> Rows:
    names = labels(paper.results.records.values())
    columns = {
        (alias, variant): names.get(alias, title if alias == name else alias)
        for name, variant, title in _FIRST_COLUMNS
        for alias in [paper.alias(name)]
    }
    for suite in paper.suites:
        for backend, variant in suite.columns:
            columns.setdefault((backend, variant), f"{names[backend]} ({variant})")
    yield "Task", *columns.values(), "Dtype"
    for suite in paper.suites:
        for task in suite.tasks:
            yield task.name, *map(_milliseconds, map(task.records.get, columns)), suite.dtype


def _gather(paper: Paper) -> Rows:
    columns = ("batch", "features", "neurons", "active", "dtype", "backend", "variant", "status")
    yield *map(str.capitalize, columns), "Time in ms"
    for record in sorted(paper.results.of("gather"), key=itemgetter(*columns)):
        yield *itemgetter(*columns)(record), _milliseconds(record)


def _sweep(sweep: Sweep) -> Rows:
    measured = [] if sweep.interpreted else sweep.columns
    yield [
        *sweep.axes,
        *(f"{sweep.title(column)} (us)" for column in sweep.columns),
        *(f"{sweep.labels[name]} speed-up" for name in sweep.compared),
        *(f"{sweep.title(column)} peak (bytes)" for column in measured),
    ]
    for shape, point in sweep.points.items():
        good = {column: record for column, record in point.records.items() if passed(record)}
        ratios = (sweep.speedup(shape, name) for name in sweep.compared)
        yield [
            *shape,
            *map(_microseconds, map(good.get, sweep.columns)),
            *(f"{ratio.value:.4f}" if ratio else "" for ratio in ratios),
            *(good[column]["peak_bytes"] if column in good else "" for column in measured),
        ]


def _moe(paper: Paper) -> Rows:
    case = "Shape", "Tokens", "Dtype", *POINT_TITLES, "Backend", "Variant"
    yield *case, "Status", "Device time (us)", "Elapsed time (us)"
    for run in paper.moe_runs:
        for point, task in run.elapsed.items():
            for column in filter(task.records.__contains__, run.columns):
                record = task.records[column]
                times = map(_microseconds, (run.device[point].records[column], record))
                yield run.block, run.tokens, run.dtype, *point, *column, record["status"], *times
