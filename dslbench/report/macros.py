"""`numbers.tex`: a macro for each headline figure, so that a paper's prose follows the data."""

import dataclasses
import re
from collections.abc import Iterable

from dslbench.report.latex import prose
from dslbench.report.statistics import Ratio
from dslbench.report.text import Macro, Number, Text

Macros = Iterable[tuple[str, Text]]
"""The words of each name, and its value."""

# A macro's name holds letters alone.
_DIGITS = ("Zero", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine")
_DTYPES = {"float16": "half", "bfloat16": "bfloat", "float32": "single"}


class Numbers:
    """The macros by name. Each `Macro` that `latex` writes joins them."""

    def __init__(self, macros: Macros) -> None:
        self.latex = dataclasses.replace(prose, macro=self._used)
        self._values: dict[str, str] = {}
        for words, value in macros:
            name = _name(words)
            while name in self._values:  # Two names that differ only in punctuation.
                name += "Other"
            self._values[name] = prose(value)

    def _used(self, macro: Macro) -> str:
        name, value = _name(macro.words), prose(macro.value)
        while self._values.setdefault(name, value) != value:
            name += "Other"
        return rf"\{name}{{}}"

    def file(self) -> str:
        lines = (rf"\newcommand{{\{name}}}{{{value}}}" for name, value in self._values.items())
        return "\n".join([r"% \input this in the preamble. It needs no package.", *lines, ""])


def ratio_macros(words: str, ratio: Ratio | None) -> Macros:
    if ratio:
        figures = zip(("", "low", "high"), (ratio.value, *ratio.interval), strict=True)
        yield from ((f"{words} {end}", Number(figure, ".2f")) for end, figure in figures)
    if ratio and ratio.parts:
        yield f"{words} worst", Number(ratio.worst.value, ".2f")
        for end, figure in zip(("low", "high"), ratio.interval_over_tasks or (), strict=False):
            yield f"{words} tasks {end}", Number(figure, ".2f")


def unusual(word: str, usual: str) -> str:
    """The usual case is left out of a name."""
    return "" if word == usual else _DTYPES.get(word, word)


def _name(words: str) -> str:
    return "dsl" + "".join(map(_spelled, re.findall(r"[A-Za-z]+|[0-9]", words)))


def _spelled(word: str) -> str:
    return _DIGITS[int(word)] if word.isdecimal() else word.capitalize()
