"""Write every file of the report that the results can fill."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from dslbench.report import evaluation, figures, manuscript, summary, terminal
from dslbench.report.chapter import TIMES, Chapter, Chapters, Section, joined
from dslbench.report.documents import write_documents
from dslbench.report.latex import document
from dslbench.report.macros import Numbers
from dslbench.report.paper import Paper
from dslbench.report.recipe import write_recipe
from dslbench.report.sheets import all_times, write_csv
from dslbench.report.typesetting import typeset
from dslbench.results.records import Timed


class Written(NamedTuple):
    tables: str
    """The LaTeX of the performance tables."""
    ending: str
    """For a terminal: the verdict, and where to read on."""
    whole: bool
    """False if pdflatex refused a document."""


def write_report(paper: Paper, kinds: Chapters, folder: Path, processes: int = 1) -> Written:
    """`processes` draw the figures."""
    chapters, inner = [kind(paper) for kind in kinds], folder / manuscript.FOLDER
    own = (section for chapter in chapters for section in chapter.sections())
    sections = list(joined([*summary.sections(paper, chapters), *own]))
    findings = list(joined(evaluation.sections(paper, chapters)))
    drawings = {f"{inner.name}/{n}": draw for one in findings for n, draw in one.figures.items()}
    drawings |= {name: draw for section in sections for name, draw in section.figures.items()}
    inner.mkdir(exist_ok=True)
    with ThreadPoolExecutor(1) as beside:  # The text takes seconds too.
        drawing = beside.submit(figures.write_all, drawings, folder, processes)
        macros = (macro for chapter in chapters for macro in chapter.macros())
        numbers = Numbers([("hardware", paper.results.where), *macros])
        opening = manuscript.write_manuscript(findings, paper.page, numbers, inner)
        write_documents(findings, opening, sections, paper.page, folder)
        write_recipe(paper.results, folder)
        for name, content in _files(paper, chapters, numbers):
            _write(folder / name, content, paper)
        timed = [table for one in sections if one.place == TIMES for table in one.tables]
        latex = document(timed, paper.page, summary.absences(paper.results))
        _write(folder / "performance_evaluation.tex", latex, paper)
    drawing.result()
    sources = [folder / "report.tex", *[inner / "main.tex"] * manuscript.is_unedited(inner)]
    faults = list(map(typeset, sources))
    return Written(latex, _ending(findings, folder), whole=not any(faults))


def _ending(findings: list[Section], folder: Path) -> str:
    verdict = [terminal.grid(table) for section in findings for table in section.tables][:1]
    report = folder / ("report.pdf" if (folder / "report.pdf").exists() else "report.md")
    section = folder / manuscript.FOLDER / "evaluation.tex"
    return "\n\n".join([*verdict, f"Read on in {report}. For a paper, \\input {section}"])


def _files(paper: Paper, chapters: list[Chapter], numbers: Numbers) -> Iterator[tuple[str, Any]]:
    for name in "numbers.tex", f"{manuscript.FOLDER}/numbers.tex":
        yield name, numbers.file()
    yield "torch.utils.collect_env.log", paper.results.environment.collect_env + "\n"
    if paper.results.of(Timed):
        yield "times.csv", all_times(paper)
    yield from (file for chapter in chapters for file in chapter.files() if len(file[1]))


def _write(path: Path, content: Any, paper: Paper) -> None:
    if isinstance(content, str):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content, encoding="utf-8")
    elif path.suffix == ".csv":
        write_csv(content, path)
    elif path.suffix == ".tex":
        _write(path, document(content, paper.page), paper)
    else:
        _write(path, json.dumps(content, indent=2) + "\n", paper)
