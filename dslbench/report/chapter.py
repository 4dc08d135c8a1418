"""What an experiment gives to the report."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from dslbench.report.boards import Duels
from dslbench.report.listing import Listing
from dslbench.report.macros import Macros
from dslbench.report.paper import Paper
from dslbench.report.statistics import Ratio
from dslbench.report.style import Style
from dslbench.report.tables import Table
from dslbench.report.text import Text

Drawings = dict[str, Callable[[], Figure]]
"""What draws each figure, by its file's name. It is pickled for another process."""

OPENING, CODE, TIMES, APPENDIX = 0, 100, 200, 300


@dataclass(frozen=True)
class Section:
    title: str
    tables: Sequence[Table] = ()
    figures: Drawings = field(default_factory=dict)
    paragraphs: Sequence[Text] = ()
    listings: Sequence[Listing] = ()
    place: int = TIMES
    """Sections are in this order, and neighbours of one title are joined."""

    def __bool__(self) -> bool:
        return any((self.paragraphs, self.tables, self.figures, self.listings))


class Headline(NamedTuple):
    """A row of the summary: a mean speed-up over the baseline, for each backend."""

    tasks: str
    tier: str
    cases: str
    ratios: Mapping[str, Ratio | None]
    coverage: str = ""


class Chapter:
    """An experiment's `report.py` has a subclass named `Report`. All but `sections` is optional."""

    def __init__(self, paper: Paper) -> None:
        self.paper, self.style = paper, Style(paper)

    def sections(self) -> Iterable[Section]:
        raise NotImplementedError

    def headlines(self) -> Iterable[list[Headline]]:
        """With a rule between the lists."""
        return ()

    def macros(self) -> Macros:
        return ()

    def files(self) -> Iterable[tuple[str, Any]]:
        """By name: a DataFrame for `.csv`, tables for `.tex`, and plain data for `.json`."""
        return ()

    def duels(self) -> Duels:
        """The rankings that `compare` holds against another run's."""
        yield from ()


Chapters = Sequence[type[Chapter]]
