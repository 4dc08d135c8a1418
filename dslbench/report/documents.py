"""The whole report as `report.tex` and `report.md`, with a file for each table."""

import re
from collections.abc import Sequence
from pathlib import Path

from dslbench.report import manuscript
from dslbench.report.chapter import Section
from dslbench.report.fitting import Page
from dslbench.report.latex import latex, paper_width, table_file
from dslbench.report.markdown import code_block, grid, markdown, paragraph
from dslbench.report.tables import slug
from dslbench.report.text import printable

_TITLE = "A comparison of GPU kernel languages"
_OPENING = r"""\documentclass{article}
\usepackage[paperwidth=<width>pt, paperheight=11in, margin=54pt, columnsep=18pt]{geometry}
\usepackage{booktabs, graphicx, pdflscape}
\usepackage[hidelinks, bookmarksnumbered]{hyperref}
\input{numbers}
\newcommand{\dslbenchfolder}{<folder>/}
\setcounter{tocdepth}{1}
\makeatletter
\renewcommand{\l@section}{\@dottedtocline{1}{0em}{1.5em}}
\makeatother
<floats>
\begin{document}
\twocolumn[\begin{center}\LARGE <title>\end{center}\bigskip]
% Its height is known before its lines are, so the first pass finds the right pages.
\noindent\parbox[t][<lines>\baselineskip]{\linewidth}{\tableofcontents}"""
_APPENDIX = r"""\onecolumn
\appendix
\setlength{\parindent}{0pt}
\setlength{\parskip}{6pt}
\raggedright
% Here a table stays where it is written.
\makeatletter
\renewenvironment{table}[1][]{\par\begin{minipage}{\linewidth}\def\@captype{table}}%
  {\end{minipage}\par\medskip}
\renewenvironment{table*}{\begin{table}}{\end{table}}
\makeatother"""


def write_documents(
    findings: Sequence[Section],
    evaluation: str,
    sections: Sequence[Section],
    page: Page,
    folder: Path,
) -> None:
    """They open with the `findings`, in LaTeX the `evaluation`. `sections` are the appendix."""
    (folder / "tables").mkdir(exist_ok=True)
    for table in (table for section in sections for table in section.tables):
        (folder / f"tables/{table.name}.tex").write_text(table_file(table, page), encoding="utf-8")
    blanks = {"width": paper_width(page), "title": _TITLE, "lines": str(len(sections) + 5)}
    blanks |= {"folder": manuscript.FOLDER, "floats": manuscript.FLOATS}
    opening = re.sub(r"<(\w+)>", lambda found: blanks[found[1]], _OPENING)
    source = [opening, evaluation, _APPENDIX, *map(_latex, sections), "\\end{document}\n"]
    (folder / "report.tex").write_text("\n\n".join(source), encoding="utf-8")
    titles = [manuscript.TITLE, *(section.title for section in sections)]
    earlier = [section.title for section in findings]  # A repeated heading's anchor is numbered.
    links = (f"[{markdown(one)}](#{slug(one)}{'-1' * (one in earlier)})" for one in titles)
    parts = [f"# {_TITLE}", " · ".join(links), f"## {manuscript.TITLE}"]
    parts += [in_markdown(one, "###", f"{manuscript.FOLDER}/") for one in findings]
    text = "\n\n".join([*parts, *map(in_markdown, sections)])
    (folder / "report.md").write_text(text + "\n", encoding="utf-8", errors="replace")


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


def in_markdown(section: Section, level: str = "##", folder: str = "") -> str:
    parts = [f"{level} {markdown(section.title)}", *map(paragraph, section.paragraphs)]
    parts += map(grid, section.tables)
    for name in section.figures:
        parts.append(f"![{name}]({folder}{name}.png)")
        parts += [paragraph(section.captions[name])] if name in section.captions else []
    for listing in section.listings:
        parts.append(f"### {markdown(listing.title)}")
        parts.append(code_block(listing.text()))
    return "\n\n".join(parts)
