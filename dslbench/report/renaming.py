"""Replace names in all the text of records and runs."""

import functools
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from dslbench.results.records import Model, Record

Rewrite = Callable[[str], str]

# These fields hold our own words.
_KEPT = {"experiment", "experiments", "status", "variant", "directions", "device", "timer", "dtype"}
_KEPT |= {"size", "sizes", "loop", "language", "part", "parts"}
_NOTHING = "(?!)"
_LONG_ENOUGH = 6
"""To be no chance part of another word."""


def replacing(words: Mapping[str, str]) -> Rewrite:
    """In any case. A long word is also found inside another, such as `libtriton`."""
    olds = sorted(words, key=len, reverse=True)
    whole = "(?<![a-z0-9])({})(?![a-z0-9])"
    each = (("({})" if len(old) >= _LONG_ENOUGH else whole).format(re.escape(old)) for old in olds)
    pattern = re.compile("|".join(each) or _NOTHING, re.IGNORECASE)
    return functools.partial(pattern.sub, lambda found: words[olds[found.lastindex - 1]])


def renaming(records: Iterable[Record], aliases: Mapping[str, str]) -> Rewrite:
    """Each backend's name and label become its alias, and so do its code's names for it."""
    records = list(records)
    backends = {record.backend for record in records}
    words = dict(aliases)
    nicknames: dict[str, str] = {}
    for backend, alias in aliases.items():
        own = [record for record in records if record.backend == backend]
        words = {record.label: alias for record in own} | words
        found = sorted({name for record in own for name in record.nicknames()} - backends)
        for place, name in enumerate(found, start=1):
            nicknames[name] = f"{alias}_lang{place if place > 1 else ''}"
    short = {name: nicknames.pop(name) for name in list(nicknames) if len(name) == 1}
    # One letter is a module's name only before a dot.
    letters = re.compile(rf"(?<![\w.])({'|'.join(short) or _NOTHING})(?=\.\w)")
    rewrite = replacing(nicknames | words)
    return lambda text: letters.sub(lambda found: short[found[0]], rewrite(text))


def rewritten(value: Any, rewrite: Rewrite, keys: Rewrite = str) -> Any:
    """A copy. `keys` rewrites those of its dictionaries."""

    def inner(name: str, part: Any) -> Any:
        return part if name in _KEPT else rewritten(part, rewrite, keys)

    if isinstance(value, Model):
        return value.but(**{name: inner(name, part) for name, part in value.given()})
    if isinstance(value, dict):
        return {keys(name): inner(name, part) for name, part in value.items()}
    if isinstance(value, list):
        return [rewritten(part, rewrite, keys) for part in value]
    return rewrite(value) if isinstance(value, str) else value
