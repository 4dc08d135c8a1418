"""`numbers.tex`: a macro for each headline figure, so that a paper's prose follows the data."""

import re
from collections.abc import Iterable

from dslbench.report.latex import latex
from dslbench.report.statistics import Ratio
from dslbench.report.text import Number, Text

Macros = Iterable[tuple[str, Text]]
"""The words of each name, and its value."""

# A macro's name holds letters alone.
_DIGITS = ("Zero", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine")
_DTYPES = {"float16": "half", "bfloat16": "bfloat", "float32": "single"}


def macros_file(macros: Macros) -> str:
    values: dict[str, Text] = {}
    for words, value in macros:
        name = "dsl" + "".join(map(_spelled, re.findall(r"[A-Za-z]+|[0-9]", words)))
        while name in values:  # Two names that differ only in punctuation.
            name += "Other"
        values[name] = value
    lines = (rf"\newcommand{{\{name}}}{{{latex(value)}}}" for name, value in values.items())
    return "\n".join([r"% \input this in the preamble. It needs no package.", *lines, ""])


def ratio_macros(words: str, ratio: Ratio | None) -> Macros:
    if ratio:
        figures = zip(("", "low", "high"), (ratio.value, *ratio.interval), strict=True)
        yield from ((f"{words} {end}", Number(figure, ".2f")) for end, figure in figures)


def unusual(word: str, usual: str) -> str:
    """The usual case is left out of a name."""
    return "" if word == usual else _DTYPES.get(word, word)


def _spelled(word: str) -> str:
    return _DIGITS[int(word)] if word.isdecimal() else word.capitalize()
