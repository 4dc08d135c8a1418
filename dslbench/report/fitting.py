"""Cut a table into parts that fit a page, from estimates of Computer Modern's widths."""

import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

Rows = Sequence[Sequence[str]]
Headers = Sequence[tuple[str, str]]

# In points: LaTeX's two-column article, with room for a long caption and the headers.
_WIDTH, _HEIGHT, _RULE = 469, 430, 5.5
_EMS = {
    **dict.fromkeys("il.,:;[]'!|", 0.28),
    **dict.fromkeys(" -fjrst()_I", 0.38),
    **dict.fromkeys("0123456789acegoz/", 0.5),
    **dict.fromkeys("mwMW%", 0.9),
}


class Type(NamedTuple):
    command: str
    gap: int
    em: float
    """Small sizes are drawn wider than their name says."""
    line: float


_TYPES = Type("footnotesize", 4, 8.5, 9.5), Type("scriptsize", 3, 8.0, 8)


def fit_columns(headers: Headers, rows: Rows, keys: int) -> tuple[Type, list[list[int]]]:
    """The larger type unless it takes more parts, and each part's columns. All hold the keys."""
    options = [(type, _pack(headers, rows, keys, type)) for type in _TYPES]
    return min(options, key=lambda option: len(option[1]))


def fit_rows(sections: Sequence[Rows], type: Type) -> list[list[Rows]]:
    """The sections on each page. Only one that is longer than a page is cut."""
    most = int(_HEIGHT / type.line) - 1
    pages: list[list[Rows]] = [[]]
    for piece in (rows[at : at + most] for rows in sections for at in range(0, len(rows), most)):
        if sum(len(rows) * type.line + _RULE for rows in (*pages[-1], piece)) > _HEIGHT:
            pages.append([])
        pages[-1].append(piece)
    return pages


def _pack(headers: Headers, rows: Rows, keys: int, type: Type) -> list[list[int]]:
    def points(text: str) -> float:
        return _ems(text) * type.em + 2 * type.gap

    widths = [max(map(points, cells)) for cells in zip([h[1] for h in headers], *rows, strict=True)]

    def groups(columns: Sequence[int]) -> list[list[int]]:
        return [list(same) for _, same in itertools.groupby(columns, lambda c: headers[c][0] or c)]

    def fits(columns: Sequence[int]) -> bool:
        spans = groups([*range(keys), *columns])
        return (
            sum(max(points(headers[span[0]][0]), sum(widths[c] for c in span)) for span in spans)
            <= _WIDTH
        )

    parts: list[list[int]] = [[]]
    for group in groups(range(keys, len(headers))):
        for piece in [group] if fits(group) else [[column] for column in group]:
            if parts[-1] and not fits(parts[-1] + piece):
                parts.append([])
            parts[-1] += piece
    return [[*range(keys), *part] for part in parts]


def _ems(latex: str) -> float:
    bold = 1.15 if r"\textbf" in latex else 1
    text = re.sub(r"\\(textbf|emph|mathrm)\b|\\(?=\W|_)|[{}$^]", "", latex)
    text = re.sub(r"\\[a-zA-Z]+", "X", text)  # A symbol is about as wide as a capital.
    return bold * sum(_EMS.get(letter, 0.78 if letter.isupper() else 0.56) for letter in text)
