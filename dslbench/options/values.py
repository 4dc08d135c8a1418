"""The values that flags take. Each function refuses a wrong one with its cause."""

import argparse
import math
import re
from collections.abc import Callable


def _wrong(text: str, allowed: str) -> Exception:
    return argparse.ArgumentTypeError(f"must be {allowed}, not {text!r}")


def count(text: str, least: int = 0, most: int = 2**63 - 1) -> int:
    if not text.isdecimal() or int(text) < least:
        raise _wrong(text, f"a whole number from {least} up")
    if int(text) > most:
        raise _wrong(text, "below 2**63" if most == 2**63 - 1 else f"at most {most:,}")
    return int(text)


def positive(text: str) -> int:
    return count(text, least=1)


def several(text: str) -> int:
    return count(text, least=2)


def seconds(text: str) -> int:
    return min(positive(text), 2**31 // 1000)  # The longest that `poll` waits.


def assignment(text: str) -> tuple[str, str]:
    name, _, value = map(str.strip, text.partition("="))
    if not (name and value):
        raise _wrong(text, "written like name=value")
    return name, value


def word(text: str) -> str:
    if len(text.strip()) < 2:
        raise _wrong(text, "two characters or more")
    return text.strip()


def length(text: str) -> float:
    """In TeX's points."""
    units = {"pt": 1, "in": 72.27, "cm": 72.27 / 2.54, "mm": 72.27 / 25.4}
    found = re.fullmatch(rf"(\d+\.?\d*) *({'|'.join(units)})", text.strip().lower())
    if not (found and 150 <= (points := float(found[1]) * units[found[2]]) <= 1000):
        raise _wrong(text, f"from 150pt to 1000pt, in {', '.join(units)}, such as 3.3in")
    return points


def shape(text: str) -> tuple[int, ...]:
    sizes = re.split(r"\s*[x,\N{MULTIPLICATION SIGN}]\s*", text.lower().strip("()[] ").rstrip(","))
    try:
        return tuple(map(positive, sizes))
    except argparse.ArgumentTypeError:
        raise _wrong(text, "sizes from 1 up, written like 4x1024x4096") from None


def real(allowed: Callable[[float], bool], description: str) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not allowed(float(text)):
            raise _wrong(text, description)
        return float(text)

    return number


above_zero = real(lambda value: 0 < value < math.inf, "above 0")
