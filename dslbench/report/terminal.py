"""Text and tables for a terminal."""

from collections.abc import Iterable

from dslbench.report.tables import Row
from dslbench.report.text import Dialect, printable

plain = Dialect(printable, lambda formula: formula.markdown, "\N{EN DASH}")


def aligned(rows: Iterable[Row]) -> str:
    texts = [list(map(plain, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in texts)
