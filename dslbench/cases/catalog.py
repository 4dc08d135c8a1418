"""All cases: those of the files beside this one, and the user's own."""

import importlib
import itertools
import pkgutil
from collections.abc import Sequence

from dslbench import cases
from dslbench.cases.case import Case
from dslbench.results.names import FORWARD, PAPER, split_name

OUTSIDE: list[Case] = []
"""The cases of the user's own files."""


def all_cases(size: str = PAPER, direction: str = FORWARD) -> dict[str, Case]:
    """By operator."""
    files = pkgutil.iter_modules(cases.__path__, f"{cases.__name__}.")
    listed = (getattr(importlib.import_module(file.name), "CASES", ()) for file in files)
    every = sorted(itertools.chain(*listed, OUTSIDE), key=lambda case: case.operator)
    return {one.operator: one for one in every if (one.size, one.direction) == (size, direction)}


def cases_of(operators: Sequence[str], directions: Sequence[str], size: str = PAPER) -> list[Case]:
    every = (case for direction in directions for case in all_cases(size, direction).values())
    return [case for case in every if case.operator in operators]


def case_named(name: str, size: str = PAPER) -> Case:
    operator, direction = split_name(name)
    return all_cases(size, direction)[operator]
