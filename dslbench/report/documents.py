"""The whole report as `report.tex`, `report.pdf` and `report.md`, with a file for each table."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from dslbench.report.chapter import Section
from dslbench.report.fitting import Page
from dslbench.report.latex import latex, paper_width, table_file
from dslbench.report.markdown import code_block, grid, markdown, paragraph
from dslbench.report.text import printable

_TITLE = "A comparison of GPU kernel languages"
_PREAMBLE = r"""\documentclass{article}
\usepackage[paperwidth=<width>pt, paperheight=11in, margin=54pt]{geometry}
\usepackage{booktabs, graphicx, pdflscape}
\setlength{\parindent}{0pt}
\setlength{\parskip}{6pt}
\raggedright
% Here a table stays where it is written.
\makeatletter
\renewenvironment{table}[1][]{\par\begin{minipage}{\linewidth}\def\@captype{table}}%
  {\end{minipage}\par\medskip}
\renewenvironment{table*}{\begin{table}}{\end{table}}
\makeatother
\begin{document}"""


def write_documents(sections: Sequence[Section], page: Page, folder: Path) -> None:
    (folder / "tables").mkdir(exist_ok=True)
    for table in (table for section in sections for table in section.tables):
        (folder / f"tables/{table.name}.tex").write_text(table_file(table, page), encoding="utf-8")
    source = [
        _PREAMBLE.replace("<width>", paper_width(page)),
        rf"\begin{{center}}\LARGE {_TITLE}\end{{center}}",
        *map(_latex, sections),
        "\\end{document}\n",
    ]
    (folder / "report.tex").write_text("\n\n".join(source), encoding="utf-8")
    text = "\n\n".join([f"# {_TITLE}", *map(_markdown, sections)])
    (folder / "report.md").write_text(text + "\n", encoding="utf-8", errors="replace")


def typeset(folder: Path) -> None:
    problem = _pdflatex(folder) if shutil.which("pdflatex") else "pdflatex is not installed"
    if problem:
        outcome = "is an earlier report's" if (folder / "report.pdf").exists() else "is not built"
        print(f"dslbench: report.pdf {outcome}: {problem}", file=sys.stderr)


def _pdflatex(folder: Path) -> str | None:
    """Return what went wrong. One pass is enough, since nothing is referred to by number."""
    with tempfile.TemporaryDirectory() as scratch:
        options = "-interaction=batchmode", "-halt-on-error", "-no-shell-escape"
        command = ["pdflatex", *options, f"-output-directory={scratch}", "report.tex"]
        done = subprocess.run(command, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL)
        if done.returncode == 0:
            shutil.copy(Path(scratch, "report.pdf"), folder)
            return None
        logs = (path.read_text(errors="replace") for path in Path(scratch).glob("*.log"))
        errors = (line for log in logs for line in log.splitlines() if line.startswith("!"))
        return f"pdflatex failed: {next(errors, done.returncode)}"


def _latex(section: Section) -> str:
    parts = [rf"\section{{{latex(section.title)}}}", *map(latex, section.paragraphs)]
    parts += [rf"\input{{tables/{table.name}}}" for table in section.tables]
    parts += [rf"\medskip\centerline{{\includegraphics{{{name}.pdf}}}}" for name in section.figures]
    for listing in section.listings:
        text = listing.text(_ascii).replace(r"\end{verbatim}", r"\end {verbatim}")
        parts.append(rf"\subsection*{{{latex(listing.title)}}}")
        parts.append(f"{{\\tiny\\begin{{verbatim}}\n{text}\n\\end{{verbatim}}}}")
    if section.listings:
        parts = [r"\begin{landscape}", *parts, r"\end{landscape}"]
    return "\n\n".join(parts)


def _ascii(text: str) -> str:
    return printable(text, lambda letter: " " <= letter <= "~")


def _markdown(section: Section) -> str:
    parts = [f"## {markdown(section.title)}", *map(paragraph, section.paragraphs)]
    parts += map(grid, section.tables)
    parts += [f"![{name}]({name}.png)" for name in section.figures]
    for listing in section.listings:
        parts.append(f"### {markdown(listing.title)}")
        parts.append(code_block(listing.text()))
    return "\n\n".join(parts)
