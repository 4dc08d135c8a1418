"""Count each operator's code."""

import contextlib
import functools
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import ops
from dslbench.cases.case import Case
from dslbench.cases.catalog import all_cases, case_named, cases_of
from dslbench.experiments.code import CodeRecord, UncountableError
from dslbench.experiments.code.candidates import of_candidate
from dslbench.experiments.code.counting import Code, of_function, of_launches
from dslbench.experiments.code.files import may_be_source
from dslbench.experiments.code.metrics import measured
from dslbench.experiments.code.sources import Home
from dslbench.measure import backends
from dslbench.measure.faults import failing_alone
from dslbench.measure.job import Job
from dslbench.measure.settings import Settings
from dslbench.options.group import Options
from dslbench.results.names import DIRECTIONS, FORWARD, OK
from ops.shared import discovery
from ops.shared.binding.catalog import backward_parts

_FOLDERS = ("kernels", "tuned")


def plan(settings: Settings, options: Options) -> list[Job]:
    return jobs_for(
        settings.operators, settings.directions, settings.backends, settings.operator_files
    )


def jobs_for(
    operators: Sequence[str],
    directions: Sequence[str],
    names: Sequence[str],
    files: Sequence[str] = (),
) -> list[Job]:
    """`files` declare the user's own operators."""
    for name in backends.dsls(names):
        for file in _strays(name):
            warn(f"{file} is ignored: it has no operator's name, and no operator's code reaches it")
    measure = functools.partial(_measure, files)
    return [
        Job(case.name, list(_entries(case, names)), measure, needs_no_device=True)
        for case in cases_of(operators, directions)
    ]


def _entries(case: Case, names: Sequence[str]) -> Iterator[CodeRecord]:
    record = CodeRecord(operator=case.name)
    if not case.candidates:
        yield from backends.by_tier(record, names)
    elif case.direction == FORWARD:  # A candidate's count holds its backward.
        yield from (backends.entry(record, name, "tuned") for name in case.candidates)
        # With a user's operators alone, no backend is chosen by default.
        for name in dict.fromkeys([*names, *filter(discovery.added, ops.known_backends())]):
            file = (discovery.homes()[name].path or Home.of_backend(name).path) / "kernels"
            if name not in case.candidates and (file := file / f"{case.name}.py").is_file():
                warn(
                    f"{file} is counted, but not checked or timed: for that, call it in a candidate"
                )
                unchecked = record.but(unranked="not checked")
                yield from (backends.entry(unchecked, name, tier) for tier in ops.TIERS)


def _measure(files: Sequence[str], records: list[CodeRecord]) -> None:
    for record in records:
        with failing_alone(record):
            try:
                code = code_of(record.backend, case_named(record.operator), record.variant, files)
                record.counted, record.not_counted, objection = code.count(tuple(all_cases()))
            except UncountableError as error:
                record.unranked = "not counted"
                raise NotImplementedError(f"its code cannot be counted: {error}") from error
            if objection:
                record.reason = f"its runtime counts in each operator, since {objection}"
                warn(f"{record.label}: {record.reason}")
            record.metrics, record.net, record.radon = measured(record.counted)
            record.status = OK


def code_of(backend: str, case: Case, tier: str, files: Sequence[str] = ()) -> Code:
    operator = case.operator
    if candidate := case.candidates.get(backend):
        if code := of_candidate(operator, backend, candidate, files):
            return code
        raise UncountableError(f"the source of {backend} lies outside the operator's files")
    home = Home.of_backend(backend)
    if not backends.is_function(backend, operator):
        parts = [operator] if case.direction == FORWARD else backward_parts(operator)
        if code := of_launches(home, case.name, tier, parts or [case.name]):
            return code
        raise NotImplementedError(f"{backend} has no {case.name}")
    if case.direction != FORWARD:
        raise NotImplementedError(
            f"{backend}'s {operator} is a function, whose count holds its backward"
        )
    if code := of_function(home, f"{home.package}.{operator}"):
        return code
    raise UncountableError(f"the source of {backend}'s {operator} lies outside its package")


@functools.cache
def _strays(backend: str) -> list[Path]:
    """The files in `kernels/` and `tuned/` that nothing uses, such as one with a misspelt name."""
    home, cases = Home.of_backend(backend), cases_of(list(all_cases()), DIRECTIONS)
    found = (file for folder in _FOLDERS for file in home.path.glob(f"{folder}/**/*"))
    parts = {part for case in cases for part in (case.operator, *backward_parts(case.operator))}
    unused = {
        file for file in filter(may_be_source, found) if file.stem not in ("__init__", "spaces")
    }
    having = [part for part in parts if (home.path / f"kernels/{part}.py").is_file()]
    unused -= {home.path / f"{folder}/{part}.py" for folder in _FOLDERS for part in having}
    for case in cases:
        for tier in ops.TIERS if unused else ():
            with contextlib.suppress(Exception):  # That operator's own record tells of it.
                unused -= code_of(backend, case, tier).paths
    return sorted(unused)


@functools.cache
def warn(message: str) -> None:
    print(f"dslbench: warning: {message}", file=sys.stderr)
