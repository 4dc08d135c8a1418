"""`paper/` and the report build, whatever was run."""

import re
import shutil
import subprocess

import pytest
from pypdfium2 import PdfDocument

from dslbench.cli import main
from dslbench.experiments import load_results
from dslbench.experiments.ops import OperatorRecord
from dslbench.report import figures, typesetting
from dslbench.results.store import Results
from tests.harness.reading import needs_latex, typeset, write_report
from tests.harness.runs import RUNS, many_operators, timed
from tests.harness.samples import RUN
from tests.support import ROOT

CLASSES = {
    "acmart": r"\documentclass[sigconf,anonymous]{acmart}",
    "IEEEtran": r"\documentclass[conference]{IEEEtran}",
    "article": r"\documentclass{article}",
}


@pytest.fixture
def paper_only(monkeypatch):
    """The appendix's figures and PDF take most of the time."""
    draw, build = figures.write_all, typesetting.typeset

    def write_all(named, folder, _):
        draw({name: one for name, one in named.items() if name.startswith("paper/")}, folder)

    monkeypatch.setattr(figures, "write_all", write_all)
    monkeypatch.setattr(
        "dslbench.report.writer.typeset", lambda tex: build(tex) if tex.stem == "main" else None
    )


@needs_latex
@pytest.mark.parametrize(
    "run",
    [
        name if name == "long names" else pytest.param(name, marks=pytest.mark.thorough)
        for name in RUNS
    ],
)
def test_it_builds_in_four_pages_whatever_was_run(run, tmp_path, paper_only):
    write_report(RUNS[run](), tmp_path)
    document = PdfDocument(tmp_path / "paper/main.pdf")
    assert len(document) <= 4
    assert "??" not in "".join(page.get_textpage().get_text_range() for page in document)
    assert "Threats to validity" in typeset(tmp_path / "paper", "main.tex")


@needs_latex
@pytest.mark.thorough
@pytest.mark.parametrize("name", CLASSES)
def test_the_published_run_with_six_languages_builds_in_any_class(name, tmp_path, paper_only):
    if subprocess.run(["kpsewhich", f"{name}.cls"], capture_output=True).returncode:
        pytest.skip(f"needs {name}.cls")
    write_report(load_results(ROOT / "docs/h100"), tmp_path)
    assert len(PdfDocument(tmp_path / "paper/main.pdf")) <= 4
    (tmp_path / "mine.tex").write_text(
        rf"{CLASSES[name]}\usepackage{{booktabs, graphicx}}\input{{paper/numbers}}"
        r"\begin{document}\title{Ours}\author{Us}\maketitle\input{paper/evaluation}\end{document}"
    )
    assert "Mixtures of experts" in typeset(tmp_path, "mine.tex")
    assert name == "article" or len(PdfDocument(tmp_path / "mine.pdf")) <= 4


@needs_latex
@pytest.mark.thorough
def test_the_reports_contents_name_the_right_pages_with_200_operators(tmp_path, monkeypatch):
    monkeypatch.setattr("dslbench.experiments.ops.report._charts", lambda _: ())
    many_operators().save(tmp_path)
    assert main(["report", str(tmp_path)]) == 0
    pages = [page.get_textpage().get_text_range() for page in PdfDocument(tmp_path / "report.pdf")]
    assert "We compare the languages on the same 120 tasks" in " ".join(pages[0].split())
    for title in "All means", "Operators":
        page = int(re.search(rf"{title}[ .]+(\d+)", pages[0])[1])
        assert re.search(rf"^[A-Z] {title}\s*$", pages[page - 1], re.MULTILINE)
    typeset(tmp_path, "report.tex")


@pytest.mark.parametrize(
    ("log", "status"), [("! Dimension too large.", 1), ("! File `booktabs.sty' not found.", 0)]
)
def test_a_pdf_that_fails_is_an_error_unless_a_package_is_missing(
    log, status, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(figures, "write_all", lambda *_: None)
    monkeypatch.setattr(shutil, "which", lambda name: name)
    monkeypatch.setattr(typesetting, "_pdflatex", lambda _: log)
    Results([RUN], {one.key: one for one in timed().of(OperatorRecord)[:1]}).save(tmp_path)
    assert main(["report", str(tmp_path)]) == status
    assert f"report.pdf is not built: {log}" in capsys.readouterr().err
