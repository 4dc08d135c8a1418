"""`paper/`: the evaluation as LaTeX for any class, and a `main.tex` that builds it."""

import functools
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from dslbench.report.chapter import Section
from dslbench.report.fitting import Page
from dslbench.report.latex import SHRINK, one_float
from dslbench.report.macros import Numbers
from dslbench.report.prose import PREFIX
from dslbench.report.tables import slug

FOLDER = "paper"
TITLE = "Evaluation"

_OURS = "% dslbench writes this file anew with each report. Delete this line to keep your edits."
_EVALUATION = r"""% \input it from any folder. It needs booktabs and graphicx.
\providecommand{\dslbenchfolder}{}
\ifx\CurrentFilePath\undefined\else\ifx\CurrentFilePath\empty\else
  \edef\dslbenchfolder{\CurrentFilePath/}
\fi\fi
\ifx\dslHardware\undefined\input{\dslbenchfolder numbers}\fi
"""
FLOATS = r"""\setcounter{topnumber}{4}
\setcounter{totalnumber}{4}
\renewcommand{\topfraction}{0.95}
\renewcommand{\dbltopfraction}{0.9}
\renewcommand{\textfraction}{0.05}
\renewcommand{\floatpagefraction}{0.9}
\setlength{\belowcaptionskip}{3pt}"""
"""As a conference's class has them. An article's would give the floats pages of their own."""
_MAIN = rf"""\documentclass[twocolumn]{{article}}
\usepackage[letterpaper, margin=0.75in, columnsep=0.25in]{{geometry}}
\usepackage{{booktabs, graphicx}}
{FLOATS}
\begin{{document}}
\input{{evaluation}}
\end{{document}}
"""


def write_manuscript(
    sections: Sequence[Section], page: Page, numbers: Numbers, folder: Path
) -> str:
    """Return the section's LaTeX, which reads its floats from `\\dslbenchfolder`."""
    (folder / "tables").mkdir(exist_ok=True)
    inputs: list[list[str]] = []
    for section in sections:
        floats = {
            t.name: one_float(t, page, PREFIX + t.name, numbers.latex) for t in section.tables
        }
        for name, source in floats.items():
            (folder / f"tables/{name}.tex").write_text(source, encoding="utf-8")
        # LaTeX sets a wide table on the next page at the earliest, so it comes a subsection early.
        early = bool(inputs) and any("{table*}" in source for source in floats.values())
        inputs.append([])
        inputs[-1 - early] += (rf"\input{{\dslbenchfolder tables/{name}}}" for name in floats)
    parts = [rf"\section{{{TITLE}}}\label{{sec:{PREFIX}evaluation}}"]
    parts += [r"\suppressfloats[t]\begingroup\setlength{\emergencystretch}{4em}"]
    parts += [*map(functools.partial(_subsection, numbers), sections, inputs), "\\endgroup\n"]
    body = "\n\n".join(parts)
    for name, source in ("evaluation.tex", f"{_EVALUATION}\n{body}"), ("main.tex", _MAIN):
        if _is_ours(folder / name):
            (folder / name).write_text(f"{_OURS}\n{source}", encoding="utf-8")
        else:
            print(f"dslbench: {folder / name} is yours, and stays as it is", file=sys.stderr)
    return body


def is_unedited(folder: Path) -> bool:
    """An author's own text may need more than two passes of pdflatex."""
    return _is_ours(folder / "main.tex") and _is_ours(folder / "evaluation.tex")


def _is_ours(path: Path) -> bool:
    return not path.exists() or _OURS.encode() in path.read_bytes()


def _subsection(numbers: Numbers, section: Section, tables: list[str]) -> str:
    parts = [rf"\subsection{{{numbers.latex(section.title)}}}"]
    parts += [_figure(name, numbers.latex(section.captions[name])) for name in section.figures]
    parts += tables
    # A line for each sentence, which suits a diff.
    parts += [re.sub(r"(?<=\.) (?=[A-Z])", "\n", numbers.latex(one)) for one in section.paragraphs]
    return "\n\n".join(parts)


def _figure(name: str, caption: str) -> str:
    lines = (
        r"\begin{figure}[tbp]",
        r"\centering",
        rf"{SHRINK}\includegraphics{{\dslbenchfolder {name}.pdf}}}}",
        rf"\caption{{{caption}}}",
        rf"\ifdefined\Description\Description{{{caption}}}\fi",
        rf"\label{{fig:{PREFIX}{slug(name)}}}",
        r"\end{figure}",
    )
    return "\n".join(lines)
