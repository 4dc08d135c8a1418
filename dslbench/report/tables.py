"""A table of values, and the cells that every experiment has."""

import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from dslbench.report.statistics import Ratio
from dslbench.report.text import (
    BORROWED,
    ELAPSED,
    UNPAIRED,
    Emphasis,
    Number,
    Text,
    has,
    without_interval,
)
from dslbench.results.names import OK, UNSUPPORTED
from dslbench.results.records import AnyRecord, Record, Timed

RATIO_NOTE = "Brackets hold the 95% interval over rounds; ≈ marks a tie, within 2%."
INTERPRETER_NOTE = "Interpreter times, on the CPU: they say nothing about speed on a GPU."
_MARKS = {
    UNPAIRED: "Measured in separate runs, and so not paired by round.",
    BORROWED: "The backend hands some of the arithmetic to PyTorch.",
    ELAPSED: "By the wall clock, with the host's time: in this case PyTorch waits for the GPU.",
}
_LONGEST_NAME = 120

Row = Sequence[Text]


@dataclass(frozen=True)
class Table:
    label: str
    caption: Text
    headers: Row
    """Each column's title, or a tuple of its group's title and its own."""
    sections: Sequence[Sequence[Row]]
    """Rows of cells, with a rule between sections."""
    left: str = "l"
    """The alignment of the first columns, which name a row. The rest are flush right."""

    @property
    def name(self) -> str:
        return slug(self.label)

    @property
    def titles(self) -> list[tuple[Text, ...]]:
        return [header if isinstance(header, tuple) else ("", header) for header in self.headers]

    @property
    def rows(self) -> list[Row]:
        return [row for section in self.sections for row in section]

    @property
    def full_caption(self) -> Text:
        rows = [self.headers, *self.rows]
        return self.caption, [(" ", mark, note) for mark, note in _MARKS.items() if has(mark, rows)]


def under(group: str, titles: Iterable[Text]) -> list[Text]:
    return [(group, title) for title in titles]


def cell(record: AnyRecord | None, show: Callable[[AnyRecord], Text]) -> Text:
    """A record that did not pass shows its status, and no figure."""
    if record is None:
        return None
    if record.status != OK:
        return Emphasis(record.status)
    if isinstance(record, Timed) and (record.pytorch_ops or record.by_elapsed_time):
        return (
            show(record),
            [BORROWED] * bool(record.pytorch_ops),
            [ELAPSED] * record.by_elapsed_time,
        )
    return show(record)


def speedup_cell(record: Record | None, ratio: Ratio | None, bold: bool = False) -> Text:
    """For the evaluation's narrow tables: no interval, and a dash for what is unsupported."""
    if record and record.status not in (OK, UNSUPPORTED):
        return Emphasis(record.status)
    return without_interval(ratio, bold)


def microseconds(record: Timed) -> Number:
    return Number(1e6 * record.seconds, ".1f")


def milliseconds(record: Timed) -> Number:
    return Number(1e3 * record.seconds)


def slug(text: str) -> str:
    """A name that is safe as a label and as a file's name."""
    name = re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")
    if text.isascii() and len(name) <= _LONGEST_NAME:
        return name
    return f"{name[:_LONGEST_NAME]}-{zlib.crc32(text.encode(errors='replace')):08x}"


def file_name(name: str) -> str:
    """The name itself, if that is safe."""
    return (
        name if re.fullmatch(rf"\w[\w.-]{{,{_LONGEST_NAME}}}", name, re.ASCII) else slug(f"{name}…")
    )
