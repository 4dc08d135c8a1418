"""The report's files for other programs."""

import csv
import json
from operator import itemgetter
from pathlib import Path

from dslbench.report.statistics import seconds
from dslbench.report.views import Column, suites
from dslbench.results import Record, Results, passed

# Whatever was run, the CSV's first columns are these.
_FIRST_COLUMNS: dict[Column, str] = {
    ("ninetoothed", "tuned"): "NineToothed",
    ("triton", "tuned"): "Triton",
    ("torch", "eager"): "PyTorch",
}


def write_all(results: Results, folder: Path) -> None:
    log = results.environment["collect_env"] + "\n"
    (folder / "torch.utils.collect_env.log").write_text(log, encoding="utf-8")
    if code := list(filter(passed, results.of("code"))):
        for name in ("cc", "mi", "raw", "hal"):
            reports = {
                f"{r['backend']}/{r['variant']}/{r['operator']}": r["radon"][name] for r in code
            }
            _write_json(folder / f"{name}.json", reports)
    if results.of("ops"):
        _write_times(results, folder / "microbenchmark_data.csv")
    if results.of("gather"):
        _write_gather(results, folder / "gather_data.csv")
    # Of several models or dtypes, the newest takes the name.
    for record in sorted(results.of("generate"), key=lambda record: record["run"]):
        _write_json(folder / f"infer_{record['max_new_tokens']}_{record['backend']}.json", record)


def _write_json(path: Path, content: object) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n")


def _milliseconds(record: Record | None) -> str:
    """A case that did not pass has an empty cell."""
    return f"{1e3 * seconds(record):.6g}" if record and passed(record) else ""


def _write_gather(results: Results, path: Path) -> None:
    columns = ("batch", "features", "neurons", "active", "dtype", "backend", "variant", "status")
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow([*map(str.capitalize, columns), "Time in ms", "Timer"])
        for record in sorted(results.of("gather"), key=itemgetter(*columns)):
            row = itemgetter(*columns)(record)
            writer.writerow([*row, _milliseconds(record), results.environment["timer"]])


def _write_times(results: Results, path: Path) -> None:
    found, columns = suites(results), dict(_FIRST_COLUMNS)
    for suite in found:
        for backend, variant in suite.columns:
            columns.setdefault((backend, variant), f"{suite.labels[backend]} ({variant})")
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["Task", *columns.values(), "Dtype", "Timer"])
        for suite in found:
            for task in suite.tasks:
                times = (_milliseconds(task.records.get(column)) for column in columns)
                writer.writerow([task.name, *times, suite.dtype, results.environment["timer"]])
