"""Write every file of the report that the results can fill."""

import itertools
import json
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from dslbench.report import figures, summary
from dslbench.report.chapter import TIMES, Chapter, Chapters, Section
from dslbench.report.documents import typeset, write_documents
from dslbench.report.latex import document
from dslbench.report.macros import macros_file
from dslbench.report.paper import Paper
from dslbench.report.recipe import write_recipe
from dslbench.report.sheets import all_times, write_csv
from dslbench.results.records import Timed


def write_report(paper: Paper, kinds: Chapters, folder: Path, processes: int = 1) -> str:
    """Return the LaTeX of the performance tables. `processes` draw the figures."""
    chapters = [kind(paper) for kind in kinds]
    own = (section for chapter in chapters for section in chapter.sections())
    sections = list(_joined([*summary.sections(paper, chapters), *own]))
    drawings = {name: draw for section in sections for name, draw in section.figures.items()}
    with ThreadPoolExecutor(1) as beside:  # The text takes seconds too.
        drawing = beside.submit(figures.write_all, drawings, folder, processes)
        write_documents(sections, paper.page, folder)
        write_recipe(paper.results, folder)
        for name, content in _files(paper, chapters):
            _write(folder / name, content, paper)
        timed = [table for one in sections if one.place == TIMES for table in one.tables]
        latex = document(timed, paper.page, summary.unavailable(paper.results))
        _write(folder / "performance_evaluation.tex", latex, paper)
    drawing.result()
    typeset(folder)
    return latex


def _joined(sections: Iterable[Section]) -> Iterator[Section]:
    ordered = sorted(filter(None, sections), key=lambda section: section.place)
    for title, group in itertools.groupby(ordered, lambda section: section.title):
        same = list(group)
        yield Section(
            title,
            [table for section in same for table in section.tables],
            {name: draw for section in same for name, draw in section.figures.items()},
            [paragraph for section in same for paragraph in section.paragraphs],
            [listing for section in same for listing in section.listings],
            same[0].place,
        )


def _files(paper: Paper, chapters: list[Chapter]) -> Iterator[tuple[str, Any]]:
    macros = (macro for chapter in chapters for macro in chapter.macros())
    yield "numbers.tex", macros_file([("hardware", paper.results.where), *macros])
    yield "torch.utils.collect_env.log", paper.results.environment.collect_env + "\n"
    if paper.results.of(Timed):
        yield "times.csv", all_times(paper)
    yield from (file for chapter in chapters for file in chapter.files() if len(file[1]))


def _write(path: Path, content: Any, paper: Paper) -> None:
    if isinstance(content, str):
        path.write_text(content, encoding="utf-8")
    elif path.suffix == ".csv":
        write_csv(content, path)
    elif path.suffix == ".tex":
        _write(path, document(content, paper.page), paper)
    else:
        _write(path, json.dumps(content, indent=2) + "\n", paper)
