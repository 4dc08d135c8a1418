"""Columns of source code, side by side as plain text."""

import itertools
import textwrap
from collections.abc import Callable
from typing import NamedTuple

# In characters: a landscape page in LaTeX's smallest type, and the longest line of our source.
_PAGE, _LINE = 258, 100
_MOST_COLUMNS = 3
_RULE = " | "


class Listing(NamedTuple):
    title: str
    columns: list[list[str]]

    def text(self, printable: Callable[[str], str] = str) -> str:
        starts = range(0, len(self.columns), _MOST_COLUMNS)
        blocks = (self.columns[start : start + _MOST_COLUMNS] for start in starts)
        return "\n\n".join(_side_by_side(block, printable) for block in blocks)


def _side_by_side(columns: list[list[str]], printable: Callable[[str], str]) -> str:
    width = min((_PAGE + len(_RULE)) // len(columns) - len(_RULE), _LINE)

    def wrapped(line: str) -> list[str]:
        indent = " " * min(len(line) - len(line.lstrip()) + 8, width // 2)
        return textwrap.wrap(printable(line), width, subsequent_indent=indent) or [""]

    cells = [[part for line in one for part in wrapped(line.expandtabs(4))] for one in columns]
    rows = itertools.zip_longest(*cells, fillvalue="")
    return "\n".join(_RULE.join(text.ljust(width) for text in row).rstrip() for row in rows)
