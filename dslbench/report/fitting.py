"""Cut a table into parts that fit a page, from estimates of Computer Modern's widths."""

import functools
import itertools
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

Rows = Sequence[Sequence[str]]
Headers = Sequence[tuple[str, str]]

# In points, as in LaTeX's article.
_HEIGHT, _HEADERS, _RULE, _GUTTER = 550, 60, 5.5, 10
_CAPTION_EM, _CAPTION_LINE = 10, 12
_EMS = {
    "^": 0.1,
    **dict.fromkeys("il.,:[]'!|", 0.28),
    **dict.fromkeys(" -fjrst()_I;", 0.38),
    **dict.fromkeys("0123456789acegoz/", 0.5),
    **dict.fromkeys("mwMW%", 0.9),
}


class Page(NamedTuple):
    """In points. By default, LaTeX's two-column article."""

    column_width: float = 229.5
    columns: int = 2

    @property
    def width(self) -> float:
        return self.columns * (self.column_width + _GUTTER) - _GUTTER


class Type(NamedTuple):
    command: str
    gap: int
    em: float
    """Small sizes are drawn wider than their name says."""
    line: float


class Fit(NamedTuple):
    type: Type
    parts: list[list[int]]
    """The columns of each. All hold the keys."""
    too_wide: bool
    """Whether the keys and a single column are."""


LARGER, _SMALLER = Type("footnotesize", 4, 8.5, 9.5), Type("scriptsize", 3, 8.0, 8)


def fit_columns(headers: Headers, rows: Rows, keys: int, width: float) -> Fit:
    """In the larger type, unless that fits worse."""
    fits = (_pack(headers, rows, keys, type, width) for type in (LARGER, _SMALLER))
    return min(fits, key=lambda fit: (fit.too_wide, len(fit.parts)))


def fit_rows(sections: Sequence[Rows], type: Type, caption: str, width: float) -> list[list[Rows]]:
    """The sections on each page. Only one that is longer than a page is cut."""
    lines = math.ceil(_ems(caption) * _CAPTION_EM / width) + 1
    height = max(_HEIGHT - _HEADERS - lines * _CAPTION_LINE, _HEIGHT / 5)
    most = int(height / type.line) - 1
    pages: list[list[Rows]] = [[]]
    for piece in (rows[at : at + most] for rows in sections for at in range(0, len(rows), most)):
        if sum(len(rows) * type.line + _RULE for rows in (*pages[-1], piece)) > height:
            pages.append([])
        pages[-1].append(piece)
    return pages


def _pack(headers: Headers, rows: Rows, keys: int, type: Type, width: float) -> Fit:
    def points(text: str) -> float:
        return _ems(text) * type.em + 2 * type.gap

    widths = [max(map(points, cells)) for cells in zip([h[1] for h in headers], *rows, strict=True)]

    def groups(columns: Sequence[int]) -> list[list[int]]:
        return [list(same) for _, same in itertools.groupby(columns, lambda c: headers[c][0] or c)]

    def fits(columns: Sequence[int]) -> bool:
        spans = groups([*range(keys), *columns])
        least = (max(points(headers[s[0]][0]), sum(widths[c] for c in s)) for s in spans)
        return sum(least) <= width

    parts: list[list[int]] = [[]]
    for group in groups(range(keys, len(headers))):
        for piece in [group] if fits(group) else [[column] for column in group]:
            if parts[-1] and not fits(parts[-1] + piece):
                parts.append([])
            parts[-1] += piece
    return Fit(type, [[*range(keys), *part] for part in parts], not all(map(fits, parts)))


@functools.cache
def _ems(latex: str) -> float:
    bold = 1.15 if r"\textbf" in latex else 1
    text = re.sub(r"\\(textbf|emph|mathrm)\b|\\(?=\W|_)|[{}$]", "", latex)
    text = re.sub(r"\\[a-zA-Z]+", "X", text)  # A symbol is about as wide as a capital.
    return bold * sum(_EMS.get(letter, 0.78 if letter.isupper() else 0.56) for letter in text)
