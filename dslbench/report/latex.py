"""booktabs tables, in files that compile alone and can also be `\\input` into a paper."""

import itertools
import math
import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from dslbench.report.fitting import Fit, Headers, Page, Rows, fit_columns, fit_rows
from dslbench.report.statistics import Ratio, seconds
from dslbench.results import Record

MISSING = "--"
RATIO_NOTE = (
    r"Brackets hold the 95\% bootstrap interval over rounds; $\approx$ marks a tie, within 2\%."
)
_SHRINK = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{"
_MOST_SHRINKING = 1.2
_LONGEST_NAME = 120
_UNPAIRED = r"$^{\dagger}$"
_UNPAIRED_NOTE = rf"{_UNPAIRED}Measured in separate runs, and so not paired by round."

ESCAPES = {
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

_OPENING = r"""% Compile this file alone, or \input it into a paper that loads <packages>.
\ifdefined\section
  \def\dslbenchend{}
\else
  \documentclass{article}
  \usepackage[paperwidth=<width>pt, paperheight=11in, margin=54pt]{geometry}
  \usepackage{<packages>}
  \def\dslbenchend{\end{document}}
  \begin{document}
\fi
"""


def escape(text: str) -> str:
    """Print `text` as typed. A character that pdflatex lacks appears as its code point."""

    def escaped(character: str) -> str:
        if " " <= character <= "~" or character in _ACCENTED:
            return ESCAPES.get(character, character)
        return ascii_only(character)

    return re.sub(r"-(?=-)", "-{}", "".join(map(escaped, text)))


def ascii_only(text: str) -> str:
    return re.sub("[^ -~]", lambda found: f"(U+{ord(found[0]):04X})", text)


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

    @property
    def name(self) -> str:
        return slug(self.label)

    @property
    def full_caption(self) -> str:
        unpaired = any(_UNPAIRED in text for rows in self.sections for row in rows for text in row)
        return f"{self.caption} {_UNPAIRED_NOTE}" if unpaired else self.caption

    def file(self, page: Page) -> str:
        """For any paper, whatever its font: the table shrinks to its line if it must."""
        floats = self.floats(page, shrinking=True)
        return f"% Needs \\usepackage{{{_packages(floats)}}}\n{floats}"

    def floats(self, page: Page, shrinking: bool = False) -> str:
        """In one column if it fits. What a page cannot hold goes on under the same number."""
        rows = [row for section in self.sections for row in section]
        kind, width = "table", page.column_width
        fit = fit_columns(self.headers, rows, len(self.left), width)
        if fit.too_wide or len(fit.parts) > 1:
            kind, width = "table*" if page.columns > 1 else kind, page.width
            room = width * (_MOST_SHRINKING if shrinking else 1)
            fit = fit_columns(self.headers, rows, len(self.left), room)
        caption, fit = self.full_caption, fit._replace(too_wide=fit.too_wide or shrinking)
        parts = itertools.product(fit.parts, fit_rows(self.sections, fit.type, caption, width))
        first = [rf"\caption{{{caption}}}", rf"\label{{tab:{self.name}}}"]
        later = [r"\addtocounter{table}{-1}\caption[]{Continued.}"]
        return "\n".join(
            self._float(kind, later if place else first, fit, *part)
            for place, part in enumerate(parts)
        )

    def _float(
        self, kind: str, caption: list[str], fit: Fit, columns: list[int], sections: list[Rows]
    ) -> str:
        def lines(rows: Rows) -> str:
            return "\n".join(_row([row[column] for column in columns]) for row in rows)

        headers = [self.headers[column] for column in columns]
        alignment = "".join(self.left) + "r" * (len(columns) - len(self.left))
        parts = (
            rf"\begin{{{kind}}}[tp]",
            r"\centering",
            *caption,
            rf"\smallskip\{fit.type.command}\setlength{{\tabcolsep}}{{{fit.type.gap}pt}}",
            (_SHRINK if fit.too_wide else "") + rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            *_group_headers(headers),
            _row([title for _, title in headers]),
            r"\midrule",
            "\n\\midrule\n".join(map(lines, sections)),
            r"\bottomrule",
            r"\end{tabular}" + "}" * fit.too_wide,
            rf"\end{{{kind}}}",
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


def document(tables: Sequence[Table], page: Page, notes: Sequence[str] = ()) -> str:
    body = [*(f"{note}\n" for note in notes), *(table.floats(page) for table in tables)]
    text = "\n".join(body) or "Nothing has been timed.\n"
    # With no text between them, all the floats wait at once. LaTeX has room for 52, and TeX gives
    # up after 100 that finish no page.
    floats = text.count(r"\begin{table")
    higher_limits = rf"\extrafloats{{{floats}}}\advance\maxdeadcycles {floats}\relax"
    room = [higher_limits] if floats > 40 else []
    opening = _OPENING.replace("<packages>", _packages(text))
    return "\n".join(
        [opening.replace("<width>", paper_width(page)), *room, text, "\\dslbenchend\n"]
    )


def paper_width(page: Page) -> str:
    """In points: a letter page, or a wider one where the tables need it."""
    return f"{max(page.width + 2 * 54, 614.3):.1f}"


def _packages(latex: str) -> str:
    return "booktabs" + ", graphicx" * (_SHRINK in latex)


def slug(text: str) -> str:
    """A name that is safe as a label and as a file's name."""
    name = re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")
    if text.isascii() and len(name) <= _LONGEST_NAME:
        return name
    return f"{name[:_LONGEST_NAME]}-{zlib.crc32(text.encode(errors='replace')):08x}"


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"
