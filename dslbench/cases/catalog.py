"""All cases: those of the files beside this one, and the user's own."""

import importlib
import itertools
import pkgutil
from collections.abc import Iterable, Sequence

from dslbench import cases
from dslbench.cases.case import Case
from dslbench.results.names import DIRECTIONS, FORWARD, PAPER, split_name, with_call
from ops.shared.binding.catalog import module_of

OUTSIDE: list[Case] = []
"""The cases of the user's own files."""


def all_cases(size: str = PAPER, direction: str = FORWARD) -> dict[str, Case]:
    """By operator, which in the models' sizes is followed by whose call it is."""
    files = pkgutil.iter_modules(cases.__path__, f"{cases.__name__}.")
    listed = (getattr(importlib.import_module(file.name), "CASES", ()) for file in files)
    every = sorted(itertools.chain(*listed, OUTSIDE), key=lambda case: case.operator)
    chosen = (one for one in every if (one.size, one.direction) == (size, direction))
    return {with_call(one.operator, one.call): one for one in chosen}


def cases_of(operators: Sequence[str], directions: Sequence[str], size: str = PAPER) -> list[Case]:
    every = (case for direction in directions for case in all_cases(size, direction).values())
    return [case for case in every if case.operator in operators]


def case_named(name: str, size: str = PAPER, call: str = "") -> Case:
    operator, direction = split_name(name)
    return all_cases(size, direction)[with_call(operator, call)]


def tried(operators: Iterable[str], direction: str = FORWARD) -> list[str]:
    """The cases that try `operators`. A composite has those of its parts."""
    parts = [part for name in operators for part in getattr(module_of(name), "PARTS", [name])]
    return [case.name for case in cases_of(parts, DIRECTIONS[: DIRECTIONS.index(direction) + 1])]
