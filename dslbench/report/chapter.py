"""What an experiment gives to the report."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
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
    captions: Mapping[str, Text] = field(default_factory=dict)
    """Of a finding's figures, which have no title of their own."""

    def __bool__(self) -> bool:
        return any((self.paragraphs, self.tables, self.figures, self.listings))


def joined(sections: Iterable[Section]) -> Iterator[Section]:
    ordered = sorted(filter(None, sections), key=lambda section: section.place)
    for title, group in itertools.groupby(ordered, lambda section: section.title):
        same = list(group)
        yield Section(
            title,
            [table for section in same for table in section.tables],
            {name: draw for section in same for name, draw in section.figures.items()},
            [paragraph for section in same for paragraph in section.paragraphs],
            [listing for section in same for listing in section.listings],
            same[0].place,
            {name: caption for section in same for name, caption in section.captions.items()},
        )


class Headline(NamedTuple):
    """A block of the table of all means: a mean speed-up over the baseline, for each backend."""

    tasks: str
    tier: str
    cases: str
    ratios: Mapping[str, Ratio | None]
    coverage: str = ""
    sizes: Mapping[str, float] = {}
    """Each backend's code size over the same cases, divided by that of the backend `unit`."""
    unit: str = ""


class Chapter:
    """An experiment's `report.py` has a subclass named `Report`. All but `sections` is optional."""

    def __init__(self, paper: Paper) -> None:
        self.paper, self.style = paper, Style(paper)

    def sections(self) -> Iterable[Section]:
        raise NotImplementedError

    def findings(self) -> Iterable[Section]:
        """Its subsections of the paper's evaluation: a short paragraph, and a table or a figure."""
        return ()

    def setup(self) -> Iterable[Text]:
        """Its paragraphs of the evaluation's setup."""
        return ()

    def threats(self) -> Iterable[Text]:
        """Its paragraphs of the threats to validity."""
        return ()

    def headlines(self) -> Iterable[list[Headline]]:
        """For the table of all means."""
        return ()

    def macros(self) -> Macros:
        return ()

    def files(self) -> Iterable[tuple[str, Any]]:
        """By name: a DataFrame for `.csv`, tables for `.tex`, plain data for `.json`, or text."""
        return ()

    def sources(self) -> Iterable[tuple[str, str]]:
        """The code that it measured, for `bundle`: each file's path and text."""
        return ()

    def duels(self) -> Duels:
        """The rankings that `compare` holds against another run's."""
        yield from ()


Chapters = Sequence[type[Chapter]]
