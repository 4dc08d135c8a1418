"""Text and tables for a terminal."""

import re
import textwrap
from collections.abc import Iterable

from dslbench.report.tables import Row, Table
from dslbench.report.text import Dialect, printable

plain = Dialect(
    printable, lambda formula: re.sub("</?su[bp]>", "", formula.markdown), "\N{EN DASH}"
)


def aligned(rows: Iterable[Row]) -> str:
    texts = [list(map(plain, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in texts)


def grid(table: Table) -> str:
    groups = [group for group, _ in table.titles]
    above = ["" if at and group == groups[at - 1] else group for at, group in enumerate(groups)]
    rows = [*[above] * any(groups), [title for _, title in table.titles], *table.rows]
    return f"{textwrap.fill(plain(table.full_caption), 80)}\n\n{aligned(rows)}"
