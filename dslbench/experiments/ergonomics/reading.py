"""What a backend's source and its declarations say: its names, its escapes and its gaps."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path

from dslbench.cases.catalog import all_cases, case_named, cases_of
from dslbench.experiments.code import PYTHON, Piece, UncountableError, lexing
from dslbench.experiments.code.metrics import python_tokens
from dslbench.experiments.code.run import code_of
from dslbench.experiments.code.sources import Home
from dslbench.experiments.ergonomics import (
    INEXPRESSIBLE,
    NAMES,
    NOT_WRITTEN,
    ErgonomicsRecord,
    Gap,
    Limits,
    Names,
    names,
)
from dslbench.experiments.ergonomics.folder import Declarations, Escape, declarations_of
from dslbench.measure import backends
from dslbench.measure.faults import failing_alone
from dslbench.results.names import BACKWARD, DIRECTIONS, OK
from ops.shared import discovery


def measure(records: list[ErgonomicsRecord]) -> None:
    for record in records:
        with failing_alone(record):
            if record.question == NAMES:
                record.names = _names(record.backend, record.variant)
            else:
                record.limits = _limits(record.backend, record.variant)
            record.status = OK


def core_tasks() -> list[str]:
    return [name for name, case in all_cases().items() if case.core and not case.candidates]


def missing(backend: str, tier: str) -> Iterator[str]:
    """In its first tier operators and backward passes, and in the tuned the paths of the others."""
    for case in cases_of(_operators(), DIRECTIONS) if tier == backends.tiers(backend)[0] else ():
        support = backends.support(backend, case.operator)
        if support == ("forward" if case.direction == BACKWARD else "-"):
            yield case.name
    own = Home.of_backend(backend).path
    for operator in _operators() if tier == "tuned" else ():
        if (own / f"kernels/{operator}.py").is_file() and not _is_tuned(own, operator):
            ours = (home for name, home in discovery.homes().items() if discovery.is_ours(name))
            if any(home.path and _is_tuned(home.path, operator) for home in ours):
                yield f"tuned {operator}"


def _is_tuned(folder: Path, operator: str) -> bool:
    return (folder / f"tuned/{operator}.py").is_file()


def _operators() -> list[str]:
    return [name for name, case in all_cases().items() if not case.candidates]


def _names(backend: str, tier: str) -> Names:
    counted = [pieces for task in core_tasks() if (pieces := _pieces(backend, task, tier))]
    if not counted:
        raise NotImplementedError(f"{backend} has none of the core tasks")
    distinct = {piece.name: piece for pieces in counted for piece in pieces}.values()
    if unread := {piece.language for piece in distinct} - {PYTHON, lexing.PTX, *lexing.C_FAMILY}:
        raise NotImplementedError(f"names are read in Python, C++ and PTX, not by {min(unread)}")
    used = names.used_by(list(distinct), Home.of_backend(backend))
    return Names(tasks=len(counted), whole=len(counted) == len(core_tasks()), used=sorted(used))


def _limits(backend: str, tier: str) -> Limits:
    declared = declarations_of(backend)
    limits = Limits(missing=[_gap(what, declared) for what in missing(backend, tier)])
    if declared.escapes is not None:
        every = (case.name for case in cases_of(_operators(), DIRECTIONS))
        code = {name: pieces for name in every if (pieces := _pieces(backend, name, tier))}
        limits.operators = len(code)
        limits.escapes = {
            name: [one for one, pieces in code.items() if any(_takes(escape, p) for p in pieces)]
            for name, escape in declared.escapes.items()
        }
    return limits


def _gap(what: str, declared: Declarations) -> Gap:
    if why := declared.cannot_be_expressed.get(what):
        return Gap(what=what, kind=INEXPRESSIBLE, why=why)
    return Gap(what=what, kind=NOT_WRITTEN, why=declared.not_written.get(what, ""))


def _takes(escape: Escape, piece: Piece) -> bool:
    in_its_part = piece.part == escape.part
    return in_its_part and bool(escape.pattern.search(_bare(piece.source, piece.language)))


@functools.cache
def _bare(source: str, language: str) -> str:
    """Its tokens, with a space only between two words. So no comment matches."""
    if language == PYTHON:
        tokens = python_tokens(source)
    else:
        tokens = [token.text for token in lexing.tokens(source, language)]
    return re.sub(r"(?<!\w) | (?!\w)", "", " ".join(tokens))


@functools.cache
def _pieces(backend: str, name: str, tier: str) -> list[Piece]:
    """Empty if the backend lacks the operator. Code that cannot be read is not passed over."""
    try:
        code = code_of(backend, case_named(name), tier)
    except UncountableError:
        raise
    except NotImplementedError:
        return []
    return code.count(tuple(all_cases())).pieces
