"""booktabs tables, in files that compile alone and can also be `\\input` into a paper."""

import dataclasses
import itertools
import re
from collections.abc import Sequence

from dslbench.report.fitting import LARGER, Fit, Headers, Page, Rows, fit_columns, fit_rows
from dslbench.report.tables import Table
from dslbench.report.text import TIMES, Dialect, Text, printable

SHRINK = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{"
_MOST_SHRINKING = 1.2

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
    "µ": r"$\mu$",
    "÷": r"$\div$",
    TIMES: r"$\times$",
    "±": r"$\pm$",
    "≈": r"$\approx$",
    "η": r"$\eta$",
    "…": r"$\dots$",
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


def _escape(text: str) -> str:
    known = printable(text, lambda one: " " <= one <= "~" or one in _ACCENTED or one in _ESCAPES)
    return re.sub(r"-(?=-)", "-{}", "".join(_ESCAPES.get(one, one) for one in known))


latex = Dialect(_escape, lambda formula: formula.latex, "--", r"\textbf{{{}}}", r"\emph{{{}}}")


def _breakable(text: str) -> str:
    """A long name may end a narrow line after an underscore, or else after any 12 letters."""
    marked = re.sub(r"[^\s_]{12}(?=[^\s_]{6})|_(?=\w{4})", "\\g<0>\n", printable(text))
    return r"\allowbreak{}".join(map(_escape, marked.split("\n")))


prose = dataclasses.replace(latex, escape=_breakable)


def one_float(table: Table, page: Page, label: str, dialect: Dialect) -> str:
    """Never cut: it spans the columns, and then shrinks, if it must. `dialect` is the caption's."""
    headers = [(latex(group), latex(title)) for group, title in table.titles]
    sections = [[list(map(latex, row)) for row in section] for section in table.sections]
    rows = [row for section in sections for row in section]
    fit = fit_columns(headers, rows, len(table.left), page.column_width)
    # Without the "!", a wide table of half a page would get a whole one.
    kind, place = ("table*", "!t") if fit.too_wide or len(fit.parts) > 1 else ("table", "tbp")
    whole = Fit(LARGER, [list(range(len(headers)))], too_wide=True)
    lines = (
        rf"\begin{{{kind}}}[{place}]",
        r"\centering",
        rf"\caption{{{dialect(table.full_caption)}}}",
        rf"\label{{tab:{label}}}",
        _tabular(headers, table.left, whole, whole.parts[0], list(sections)),
        rf"\end{{{kind}}}",
    )
    return "\n".join(lines) + "\n"


def table_file(table: Table, page: Page) -> str:
    """For any paper, whatever its font: the table shrinks to its line if it must."""
    floats = _floats(table, page, shrinking=True)
    return f"% Needs \\usepackage{{{_packages(floats)}}}\n{floats}"


def _floats(table: Table, page: Page, shrinking: bool = False) -> str:
    """In one column if it fits. What a page cannot hold goes on under the same number."""
    headers = [(latex(group), latex(title)) for group, title in table.titles]
    sections = [[list(map(latex, row)) for row in section] for section in table.sections]
    rows, caption = [row for section in sections for row in section], latex(table.full_caption)
    kind, width = "table", page.column_width
    fit = fit_columns(headers, rows, len(table.left), width)
    if fit.too_wide or len(fit.parts) > 1:
        kind, width = "table*" if page.columns > 1 else kind, page.width
        room = width * (_MOST_SHRINKING if shrinking else 1)
        fit = fit_columns(headers, rows, len(table.left), room)
    fit = fit._replace(too_wide=fit.too_wide or shrinking)
    first = f"\\caption{{{caption}}}\n\\label{{tab:{table.name}}}"
    later = r"\addtocounter{table}{-1}\caption[]{Continued.}"
    parts = itertools.product(fit.parts, fit_rows(sections, fit.type, caption, width))
    return "\n".join(
        f"\\begin{{{kind}}}[tp]\n\\centering\n{later if place else first}\n"
        f"{_tabular(headers, table.left, fit, *part)}\n\\end{{{kind}}}\n"
        for place, part in enumerate(parts)
    )


def _tabular(every: Headers, left: str, fit: Fit, columns: list[int], sections: list[Rows]) -> str:
    def lines(rows: Rows) -> str:
        return "\n".join(_row([row[column] for column in columns]) for row in rows)

    headers = [every[column] for column in columns]
    parts = (
        rf"\smallskip\{fit.type.command}\setlength{{\tabcolsep}}{{{fit.type.gap}pt}}",
        (SHRINK if fit.too_wide else "") + rf"\begin{{tabular}}{{{left.ljust(len(columns), 'r')}}}",
        r"\toprule",
        *_group_headers(headers),
        _row([title for _, title in headers]),
        r"\midrule",
        "\n\\midrule\n".join(map(lines, sections)),
        r"\bottomrule",
        r"\end{tabular}" + "}" * fit.too_wide,
    )
    return "\n".join(parts)


def _group_headers(headers: Headers) -> list[str]:
    cells, rules, first = [], [], 1
    for title, members in itertools.groupby(group for group, _ in headers):
        width = len(list(members))
        cells.append(rf"\multicolumn{{{width}}}{{c}}{{{title}}}")
        if title:
            rules.append(rf"\cmidrule(lr){{{first}-{first + width - 1}}}")
        first += width
    return [_row(cells), "".join(rules)] if rules else []


def document(tables: Sequence[Table], page: Page, notes: Sequence[Text] = ()) -> str:
    body = [*(f"{latex(note)}\n" for note in notes), *(_floats(table, page) for table in tables)]
    text = "\n".join(body) or "Nothing has been timed.\n"
    # With no text between them, all the floats wait at once. LaTeX has room for 52, and TeX gives
    # up after 100 that finish no page.
    floats = text.count(r"\begin{table")
    higher_limits = rf"\extrafloats{{{floats}}}\advance\maxdeadcycles {floats}\relax"
    room = [higher_limits] if floats > 40 else []
    opening = _OPENING.replace("<packages>", _packages(text))
    opening = opening.replace("<width>", paper_width(page))
    return "\n".join([opening, *room, text, "\\dslbenchend\n"])


def paper_width(page: Page) -> str:
    """In points: a letter page, or a wider one where the tables need it."""
    return f"{max(page.width + 2 * 54, 614.3):.1f}"


def _packages(source: str) -> str:
    return "booktabs" + ", graphicx" * (SHRINK in source)


def _row(cells: Sequence[str]) -> str:
    """The end of the row before would take a first `[` or `*` for its own argument."""
    return re.sub(r"^(?= *[\[*])", "{}", " & ".join(cells)) + r" \\"
