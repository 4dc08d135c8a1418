"""The values in a table's cell or a caption. Each format has a `Dialect` that writes them."""

import itertools
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass

from dslbench.report.statistics import Ratio

TIMES = "\N{MULTIPLICATION SIGN}"


@dataclass(frozen=True)
class Number:
    value: float
    spec: str = ""
    """As `format` takes it. Without one, at least `digits` significant digits and no exponent."""
    digits: int = 3

    def __str__(self) -> str:
        if self.spec:
            return format(self.value, self.spec)
        rounded = abs(float(f"{self.value:.{self.digits}g}"))
        magnitude = math.floor(math.log10(rounded)) if rounded else 0
        return f"{self.value:.{max(self.digits - 1 - magnitude, 0)}f}"


@dataclass(frozen=True)
class Bold:
    text: "Text"


@dataclass(frozen=True)
class Emphasis:
    text: "Text"


@dataclass(frozen=True)
class Formula:
    """Our own mathematics, and never a user's text."""

    latex: str
    markdown: str


@dataclass(frozen=True)
class Macro:
    """A figure in the paper's prose, which `numbers.tex` defines. Elsewhere it is its value."""

    words: str
    value: "Text"


Text = str | int | Number | Ratio | Bold | Emphasis | Formula | Macro | Sequence["Text"] | None
"""A string is printed as typed, a sequence piece after piece, and None as a dash."""

UNPAIRED = Formula(r"$^{\dagger}$", "<sup>†</sup>")
BORROWED = Formula(r"$^{\ddagger}$", "<sup>‡</sup>")
ELAPSED = Formula(r"$^{\S}$", "<sup>§</sup>")


def raised(mark: str | int) -> Formula:
    return Formula(f"$^{{{mark}}}$", f"<sup>{mark}</sup>")


def bold_if(best: bool, text: Text) -> Text:
    return Bold(text) if best else text


def with_interval(ratio: Ratio | None, decimals: int = 2) -> Text:
    if ratio is None:
        return None
    value = Number(ratio.value, f".{decimals}f")
    return "≈" * ratio.tie, value, _marks(ratio), *brackets(ratio, decimals)


def brackets(ratio: Ratio, decimals: int) -> tuple[Text, ...]:
    """Its interval over rounds, unless a single round leaves that unbounded."""
    low, high = (Number(end, f".{decimals}f") for end in ratio.interval)
    return (" [", low, ", ", high, "]") if math.isfinite(ratio.interval[1]) else ()


def without_interval(ratio: Ratio | None, bold: bool = False) -> Text:
    return ratio and (bold_if(bold, Number(ratio.value, ".2f")), _marks(ratio))


def over_tasks(mean: Ratio | None) -> Text:
    if not (mean and mean.interval_over_tasks):
        return None
    low, high = (Number(end, ".2f") for end in mean.interval_over_tasks)
    return "[", low, ", ", high, "]"


def _marks(ratio: Ratio) -> list[Formula]:
    marks = {UNPAIRED: not ratio.paired, BORROWED: ratio.borrowed, ELAPSED: ratio.by_elapsed_time}
    return [mark for mark, holds in marks.items() if holds]


def has(mark: Formula, text: Text) -> bool:
    if isinstance(text, Ratio):
        return mark in _marks(text)
    if isinstance(text, Sequence) and not isinstance(text, str):
        return any(has(mark, piece) for piece in text)
    return text is mark


def printable(text: str, can_print: Callable[[str], bool] = str.isprintable) -> str:
    """A character that cannot be printed appears as its code point."""
    return "".join(letter if can_print(letter) else f"(U+{ord(letter):04X})" for letter in text)


def shortened(name: str, most: int) -> str:
    """Both ends are kept, since either may tell it from another."""
    end = most // 3
    return name if len(name) <= most else f"{name[: most - end - 1]}…{name[-end:]}"


def extent(values: Collection[float], spec: str) -> str:
    """Such as `3.0 to 3.1`, or `3.0`."""
    return " to ".join(dict.fromkeys(format(end(values), spec) for end in (min, max)))


def listed(names: Iterable[str], room: int = 200) -> str:
    """As many as `room` characters hold, and the number of the rest."""
    every = [shortened(name, 60) for name in names]
    ends = itertools.accumulate(len(name) + len(", ") for name in every)
    shown = max(sum(end <= room for end in ends), 1)
    return ", ".join(every[:shown]) + f" and {len(every) - shown} more" * (len(every) > shown)


@dataclass(frozen=True)
class Dialect:
    escape: Callable[[str], str]
    formula: Callable[[Formula], str]
    missing: str
    bold: str = "{}"
    emphasis: str = "{}"
    macro: Callable[[Macro], str] | None = None

    def __call__(self, text: Text) -> str:
        match text:
            case None:
                return self.missing
            case str() | int() | Number():
                return self.escape(str(text))
            case Ratio():
                return self(with_interval(text))
            case Bold(inner):
                return self.bold.format(self(inner))
            case Emphasis(inner):
                return self.emphasis.format(self(inner))
            case Formula():
                return self.formula(text)
            case Macro():
                return self.macro(text) if self.macro else self(text.value)
        return "".join(map(self, text))
