"""booktabs tables, in files that compile alone and can also be `\\input` into a paper."""

import itertools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from dslbench.report.fitting import Headers, Rows, Type, fit_columns, fit_rows
from dslbench.report.statistics import Ratio, seconds
from dslbench.results import Record

MISSING = "--"
RATIO_NOTE = (
    r"Brackets hold the 95\% bootstrap interval over rounds; $\approx$ marks a tie, within 2\%."
)
_FLOAT = r"\begin{table*}"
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
    headers: Headers
    """For each column, the title of its group (or "") and its own."""
    sections: Sequence[Rows]
    """Rows of cells, with a rule between sections."""
    left: Sequence[str] = ("l",)
    """The alignment of the first columns, which name a row. The rest are flush right."""

    def __str__(self) -> str:
        """What is too wide or too long for a page goes on in further floats of the same number."""
        rows = [row for section in self.sections for row in section]
        type, column_parts = fit_columns(self.headers, rows, keys=len(self.left))
        parts = itertools.product(column_parts, fit_rows(self.sections, type))
        unpaired = any(_UNPAIRED in text for row in rows for text in row)
        caption = f"{self.caption} {_UNPAIRED_NOTE}" if unpaired else self.caption
        first = [rf"\caption{{{caption}}}", rf"\label{{tab:{slug(self.label)}}}"]
        later = [r"\addtocounter{table}{-1}\caption[]{Continued.}"]
        return "\n".join(
            self._float(later if place else first, type, *part) for place, part in enumerate(parts)
        )

    def _float(
        self, caption: list[str], type: Type, columns: list[int], sections: list[Rows]
    ) -> str:
        def lines(rows: Rows) -> str:
            return "\n".join(_row([row[column] for column in columns]) for row in rows)

        headers = [self.headers[column] for column in columns]
        alignment = "".join(self.left) + "r" * (len(columns) - len(self.left))
        parts = (
            _FLOAT + "[tp]",
            r"\centering",
            *caption,
            rf"\smallskip\{type.command}\setlength{{\tabcolsep}}{{{type.gap}pt}}",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            *_group_headers(headers),
            _row([title for _, title in headers]),
            r"\midrule",
            "\n\\midrule\n".join(map(lines, sections)),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table*}",
        )
        return "\n".join(parts) + "\n"


def _group_headers(headers: Headers) -> list[str]:
    cells, rules, first = [], [], 1
    for title, members in itertools.groupby(group for group, _ in headers):
        width = len(list(members))
        cells.append(rf"\multicolumn{{{width}}}{{c}}{{{title}}}")
        if title:
            rules.append(rf"\cmidrule(lr){{{first}-{first + width - 1}}}")
        first += width
    return [_row(cells), "".join(rules)] if rules else []


def document(tables: Sequence[Table], notes: Sequence[str] = ()) -> str:
    body = [*(f"{note}\n" for note in notes), *map(str, tables)] or ["Nothing has been timed.\n"]
    # With no text between them, all the floats wait at once, and LaTeX has room for 52.
    floats = "".join(body).count(_FLOAT)
    room = [rf"\extrafloats{{{floats}}}"] if floats > 40 else []
    return "\n".join([_OPENING, *room, *body, "\\dslbenchend\n"])


def slug(text: str) -> str:
    """A name that is safe as a label and as a file's name."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"
