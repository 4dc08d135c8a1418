"""Tables and figures, from `results.json` and nothing else. Nothing here imports torch."""

from collections.abc import Iterator
from pathlib import Path

from dslbench.report import data_files, figures
from dslbench.report.code_tables import code_document
from dslbench.report.generation_tables import generation_tables
from dslbench.report.latex import document, escape
from dslbench.report.moe_tables import moe_tables, write_moe_csv
from dslbench.report.moe_views import moe_runs
from dslbench.report.operator_tables import operator_tables
from dslbench.report.sparse_tables import gather_table, training_table
from dslbench.report.sparse_views import gather_runs, training_runs
from dslbench.report.sweep_tables import sweep_table, write_sweep_csv
from dslbench.report.sweep_views import sweeps
from dslbench.report.views import model_runs, suites
from dslbench.results import Results


def write_report(results: Results, folder: Path) -> str:
    """Write every file that the results can fill, and return the performance tables' LaTeX."""
    data_files.write_all(results, folder)
    figures.write_all(results, folder)
    if code := results.of("code"):
        (folder / "code_evaluation.tex").write_text(code_document(code), encoding="utf-8")
    tables = [table for suite in suites(results) for table in operator_tables(suite, code)]
    tables += [table for run in model_runs(results) for table in generation_tables(run)]
    tables += [
        *map(gather_table, gather_runs(results)),
        *map(training_table, training_runs(results)),
    ]
    for sweep in sweeps(results):
        own = [sweep_table(sweep)]
        (folder / f"sweep_{sweep.name}.tex").write_text(document(own), encoding="utf-8")
        write_sweep_csv(sweep, folder / f"sweep_{sweep.name}.csv", results.environment["timer"])
        tables += own
    if runs := moe_runs(results):
        own = [table for run in runs for table in moe_tables(run)]
        (folder / "moe.tex").write_text(document(own), encoding="utf-8")
        write_moe_csv(runs, folder / "moe_data.csv", results.environment["timer"])
        tables += own
    performance = document(tables, list(_unavailable(results)))
    (folder / "performance_evaluation.tex").write_text(performance, encoding="utf-8")
    return performance


def _unavailable(results: Results) -> Iterator[str]:
    """A backend that a run wanted and could not use, unless another run has measured it."""
    wanted = (
        pair for run in results.runs for pair in run.get("settings", {}).get("unavailable", ())
    )
    measured = {record["backend"] for record in results.records.values()}
    for name, reason in dict(wanted).items():
        if name not in measured:
            yield escape(f"The backend {name} is in no table: {reason}.")
