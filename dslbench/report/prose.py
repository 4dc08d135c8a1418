"""Phrases for the evaluation, whose every number is a macro."""

from collections.abc import Collection, Iterable, Mapping

from dslbench.report.paper import Paper
from dslbench.report.tables import slug
from dslbench.report.text import TIMES, Emphasis, Formula, Macro, Number, Text, listed

PREFIX = "dsl-"
"""Of the floats' labels, which share a paper with its author's."""


def see_table(label: str, where: str = "below") -> Formula:
    """Markdown has no numbered tables, so it says `where` the table is."""
    return Formula(rf"(Table~\ref{{tab:{PREFIX}{slug(label)}}})", f"(see the table {where})")


def see_figure(name: str) -> Formula:
    return Formula(rf"(Figure~\ref{{fig:{PREFIX}{slug(name)}}})", "(see the figure below)")


def headed(head: str, *text: Text) -> Text:
    """A paragraph with a run-in head."""
    return Emphasis(f"{head}."), " ", *text


def factor(words: str, value: float) -> Text:
    return Macro(words, Number(value, ".2f")), TIMES


def counted(words: str, count: int, noun: str) -> Text:
    return Macro(words, count), f" {noun}{'s' * (count != 1)}"


def enumerated(names: Iterable[str]) -> str:
    """Such as `a, b and c`, or `a, b and 7 more`."""
    every = list(names)
    if (text := listed(every, room=120)) != ", ".join(every) or len(every) < 2:
        return text
    return f"{', '.join(every[:-1])} and {every[-1]}"


def between(words: str, values: Collection[float], spec: str = ".2f", unit: str = TIMES) -> Text:
    """The least and the most, or one figure if they print alike."""
    least, most = (Number(end(values), spec) for end in (min, max))
    if str(least) == str(most):
        return Macro(f"{words} least", least), unit
    return Macro(f"{words} least", least), " to ", Macro(f"{words} most", most), unit


def ranging(
    paper: Paper, words: str, values: Mapping[str, float], spec: str = ".2f", unit: str = TIMES
) -> Text:
    """A verb, and the least and the most of the backends' figures, each with all who print it."""
    shown = {name: format(value, spec) for name, value in values.items()}

    def end(which: str, name: str) -> Text:
        figure = Macro(f"{words} {which}", Number(values[name], spec))
        alike = (paper.short_labels[one] for one in shown if shown[one] == shown[name])
        return figure, f"{unit} ({enumerated(alike)})"

    least, most = (pick(values, key=values.__getitem__) for pick in (min, max))
    if len(values) == 1:
        return "is ", end("least", least)
    if shown[least] == shown[most]:
        return "is ", between(words, values.values(), spec, unit)
    return "ranges from ", end("least", least), " to ", end("most", most)
