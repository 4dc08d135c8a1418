"""booktabs tables, in files that compile alone and can also be `\\input` into a paper."""

import itertools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from dslbench.report.statistics import Ratio, seconds
from dslbench.results import Record

MISSING = "--"
RATIO_NOTE = (
    r"Brackets hold the 95\% bootstrap interval over rounds; $\approx$ marks a tie, within 2\%."
)
_UNPAIRED = r"$^\dagger$"
_UNPAIRED_NOTE = rf"{_UNPAIRED}Measured in separate runs, and so not paired by round."

_ESCAPES = {
    **{character: "\\" + character for character in "_%&#{}$"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    # After a row's end, these two would be read as its arguments.
    "[": "{[}",
    "*": "{*}",
}
# The letters beyond ASCII that pdflatex sets without further packages.
_ACCENTED = "ÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜÝßàáâãäåæçèéêëìíîïñòóôõöøùúûüýÿ"

_OPENING = r"""% Compile this file alone, or \input it into a paper that loads booktabs.
\ifdefined\section
  \def\dslbenchend{}
\else
  \documentclass{article}
  \usepackage[margin=0.75in]{geometry}
  \usepackage{booktabs}
  \def\dslbenchend{\end{document}}
  \begin{document}
\fi
"""


def escape(text: str) -> str:
    """Print `text` as typed. A character that pdflatex lacks appears as its code point."""

    def escaped(character: str) -> str:
        if " " <= character <= "~" or character in _ACCENTED:
            return _ESCAPES.get(character, character)
        return f"(U+{ord(character):04X})"

    return re.sub(r"-(?=-)", "-{}", "".join(map(escaped, text)))


def bold(text: str) -> str:
    return rf"\textbf{{{text}}}"


def number(value: float, digits: int = 3) -> str:
    """At least `digits` significant digits, and never an exponent."""
    magnitude = math.floor(math.log10(abs(float(f"{value:.{digits}g}")))) if value else 0
    return f"{value:.{max(digits - 1 - magnitude, 0)}f}"


def microseconds(record: Record) -> str:
    return f"{1e6 * seconds(record):.1f}"


def cell(record: Record | None, show: Callable[[Record], str]) -> str:
    """A record that did not pass shows its status, and no figure."""
    if record is None:
        return MISSING
    return show(record) if record["status"] == "ok" else rf"\emph{{{record['status']}}}"


def ratio_cell(ratio: Ratio | None, decimals: int = 2) -> str:
    if ratio is None:
        return MISSING
    value, low, high = (f"{figure:.{decimals}f}" for figure in (ratio.value, *ratio.interval))
    tie = r"$\approx$" if ratio.tie else ""
    return f"{tie}{value}{'' if ratio.paired else _UNPAIRED} [{low}, {high}]"


@dataclass(frozen=True)
class Table:
    """Every string is LaTeX."""

    label: str
    caption: str
    headers: Sequence[tuple[str, str]]
    """For each column, the title of its group (or "") and its own."""
    sections: Sequence[Sequence[Sequence[str]]]
    """Rows of cells, with a rule between sections."""
    left: Sequence[str] = ("l",)
    """The alignment of the first columns. The rest are flush right."""
    narrow: bool = False
    """Whether it needs smaller type to fit the page."""

    def __str__(self) -> str:
        alignment = "".join(self.left) + "r" * (len(self.headers) - len(self.left))
        sections = ("\n".join(map(_row, section)) for section in self.sections if section)
        body = "\n\\midrule\n".join(sections)
        caption = f"{self.caption} {_UNPAIRED_NOTE}" if _UNPAIRED in body else self.caption
        size, gap = ("scriptsize", 3) if self.narrow else ("footnotesize", 4)
        lines = (
            r"\begin{table*}[tp]",
            r"\centering",
            rf"\caption{{{caption}}}",
            rf"\label{{tab:{slug(self.label)}}}",
            rf"\smallskip\{size}\setlength{{\tabcolsep}}{{{gap}pt}}",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            *self._group_headers(),
            _row([title for _, title in self.headers]),
            r"\midrule",
            body,
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table*}",
        )
        return "\n".join(lines) + "\n"

    def _group_headers(self) -> list[str]:
        cells, rules, first = [], [], 1
        for title, members in itertools.groupby(group for group, _ in self.headers):
            width = len(list(members))
            cells.append(rf"\multicolumn{{{width}}}{{c}}{{{title}}}")
            if title:
                rules.append(rf"\cmidrule(lr){{{first}-{first + width - 1}}}")
            first += width
        return [_row(cells), "".join(rules)] if rules else []


def document(tables: Sequence[Table]) -> str:
    body = [str(table) for table in tables] or ["Nothing has been timed.\n"]
    return "\n".join([_OPENING, *body, "\\dslbenchend\n"])


def slug(text: str) -> str:
    """A name that is safe as a label and as a file's name."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"
