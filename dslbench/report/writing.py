"""Write every file of the report that the results can fill."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from dslbench.report import data_files, figures, summary
from dslbench.report.choices import Choices
from dslbench.report.code_tables import code_table
from dslbench.report.code_views import code_sets
from dslbench.report.documents import Section, typeset, write_documents
from dslbench.report.generation_tables import generation_tables
from dslbench.report.kernel_tables import escape_tables, resource_tables
from dslbench.report.latex import Table, document
from dslbench.report.listings import listings
from dslbench.report.moe_tables import moe_tables
from dslbench.report.numbers import numbers_file
from dslbench.report.operator_tables import operator_tables
from dslbench.report.paper import Paper
from dslbench.report.ranking_tables import ranking_tables
from dslbench.report.repeating import write_recipe
from dslbench.report.sparse_tables import gather_table, training_table
from dslbench.report.sweep_tables import sweep_tables
from dslbench.results import Results

_LISTINGS_NOTE = (
    "Each function is listed once: under its own operator, or else where it is first used. The "
    "tuned tier lists only what it adds."
)


def write_report(
    results: Results, folder: Path, choices: Choices | None = None, processes: int = 1
) -> str:
    """Return the LaTeX of the performance tables. `processes` draw the figures."""
    paper = Paper(results, choices or Choices())
    drawings = figures.drawings(paper)
    with ThreadPoolExecutor(1) as beside:  # The text takes seconds too.
        drawing = beside.submit(figures.write_all, drawings, folder, processes)
        latex = _write_text(paper, list(drawings), folder)
    drawing.result()
    typeset(folder)
    return latex


def _write_text(paper: Paper, drawn: Sequence[str], folder: Path) -> str:
    results, code, tiling = paper.results, code_sets(paper.code), paper.alias("ninetoothed")
    data_files.write_all(paper, folder)
    write_recipe(results, folder)
    (folder / "numbers.tex").write_text(numbers_file(paper, code), encoding="utf-8")

    def section(title: str, tables: Sequence[Table], *prefixes: str) -> Section:
        return Section(title, (), tables, [name for name in drawn if name.startswith(prefixes)])

    def bundle(name: str, tables: Sequence[Table], notes: Sequence[str] = ()) -> str:
        latex = document(tables, paper.page, notes)
        (folder / f"{name}.tex").write_text(latex, encoding="utf-8")
        return latex

    sizes = list(map(code_table, code))
    sweeps = {f"sweep_{sweep.name}": sweep_tables(sweep) for sweep in paper.sweeps}
    operators = [table for suite in paper.suites for table in operator_tables(suite, paper.code)]
    generation = [table for run in paper.model_runs for table in generation_tables(run)]
    moe = [table for run in paper.moe_runs for table in moe_tables(run)]
    timed = [
        section("Operators", operators, "operator_", "roofline_"),
        section("Generation", generation, "generation_"),
        section("Selective MLP", list(map(gather_table, paper.gather_runs)), "gather_"),
        section("Sparse training", list(map(training_table, paper.training_runs)), "training_"),
        section("Sweeps", [table for own in sweeps.values() for table in own], "sweep_"),
        section("Mixture of experts", moe, "moe_"),
    ]
    opening = section("Summary", summary.summary_tables(paper), "size_against_speed_")
    listed = list(listings(code, paper.compiled, tiling))
    sections = [
        Section(opening.title, summary.headline(results), opening.tables, opening.figures),
        Section("Cases without a result", summary.problems(results)),
        Section("Setup and method", summary.METHOD, [summary.setup_table(results)]),
        section("Code size", [*ranking_tables(code), *sizes], "code_size"),
        section("Kernels", [*resource_tables(paper.compiled), *escape_tables(code, tiling)]),
        *timed,
        Section("Listings", [_LISTINGS_NOTE] * bool(listed), listings=listed),
    ]
    write_documents(list(filter(None, sections)), paper.page, folder)

    for name, tables in (sweeps | {"code_evaluation": sizes, "moe": moe}).items():
        if tables:
            bundle(name, tables)
    tables = [table for one in timed for table in one.tables]
    return bundle("performance_evaluation", tables, summary.unavailable(results))
