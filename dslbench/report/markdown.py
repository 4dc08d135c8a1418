"""Text and tables as Markdown."""

import re
from collections.abc import Iterable

from dslbench.report.tables import Table
from dslbench.report.text import Dialect, Text, printable


def _escape(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|#$&~]", r"\\\g<0>", printable(text))


markdown = Dialect(_escape, lambda formula: formula.markdown, "\N{EN DASH}", "**{}**", "*{}*")


def paragraph(text: Text) -> str:
    """A user's text at its start must not begin a list."""
    return re.sub(r"^(\d*)([-+=.)])", r"\1\\\2", markdown(text).strip())


def grid(table: Table) -> str:
    return f"{paragraph(table.full_caption)}\n\n{bare_grid(table)}"


def bare_grid(table: Table) -> str:
    def row(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    titles = ["<br>".join(map(markdown, filter(None, header))) for header in table.titles]
    sides = ["---" if side == "l" else "--:" for side in table.left.ljust(len(titles))]
    rows = (row(map(markdown, cells)) for cells in table.rows)
    return "\n".join([row(titles), row(sides), *rows])


def code_block(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"
