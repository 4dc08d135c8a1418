"""A command's options, checked and with their defaults filled in."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import dataclass

import ops
from dslbench.cases import outside
from dslbench.cases.catalog import all_cases
from dslbench.errors import UsageError, narrow
from dslbench.measure import backends, rules
from dslbench.measure.accuracy import CheckError
from dslbench.results.names import BACKWARD, DIRECTIONS, PAPER
from ops.shared import discovery, tuning


@dataclass(frozen=True)
class Scope:
    """What a command covers, and all that a worker needs to set itself up."""

    operators: tuple[str, ...]
    directions: tuple[str, ...]
    backends: tuple[str, ...]
    unavailable: tuple[tuple[str, str], ...]
    """The backends that were wanted and cannot be used, each with its reason."""
    added_backends: tuple[str, ...]
    operator_files: tuple[str, ...]
    device: str
    dtype: str | None
    tuning_budget: int
    retune: bool

    @property
    def interpreted(self) -> bool:
        return self.device == "cpu"


@dataclass(frozen=True)
class Settings(Scope):
    operators_named: bool
    """Whether the user chose `operators`. If not, an experiment may take a few of its own."""
    quick: bool
    rounds: int
    compile_mode: str
    seed: int


def choose_scope(options: argparse.Namespace, device: str) -> Scope:
    """With operators of the user's own, those alone are the default."""
    declared = bring(options.add_backend, options.add_operator)
    names = options.ops or declared or None
    operators, directions = choose_operators(names), choose_directions(options.directions, names)
    only_outside = all(all_cases()[operator].candidates for operator in operators)
    usable, unavailable = choose_backends(options.backends or [ops.BASELINE] * only_outside)
    budget, retune = choose_tuning(options.tuning_budget, options.retune)
    return Scope(
        operators=operators,
        directions=directions,
        backends=usable,
        unavailable=tuple(unavailable.items()),
        added_backends=tuple(options.add_backend),
        operator_files=tuple(options.add_operator),
        device=device,
        dtype=options.dtype,
        tuning_budget=budget,
        retune=retune,
    )


def bring(backend_paths: Sequence[str], operator_files: Sequence[str]) -> list[str]:
    """The user's own backends and operators. Return the operators' names."""
    try:
        with rules.kept(importing="--add-operator"):
            return outside.bring(backend_paths, operator_files)
    except CheckError as error:
        raise UsageError(f"--add-operator: {error}") from error


def choose_operators(names: Sequence[str] | None) -> tuple[str, ...]:
    return narrow("operator", names, all_cases())


def choose_directions(names: list[str] | None, operators: list[str] | None) -> tuple[str, ...]:
    directions = narrow("direction", names, DIRECTIONS)
    differentiable = all_cases(PAPER, BACKWARD)
    if directions == (BACKWARD,) and operators and not differentiable.keys() & operators:
        raise UsageError(f"--directions backward needs one of {', '.join(differentiable)} in --ops")
    return directions


def choose_backends(names: Sequence[str] | None) -> tuple[tuple[str, ...], dict[str, str]]:
    """Those that can be used, and why the others cannot. An optional extra is never missed."""
    known, available = ops.known_backends(), ops.installed_backends()
    optional = [name for name in known if name not in available and not discovery.added(name)]
    wanted = narrow("backend", names or [name for name in known if name not in optional], known)
    problems = {name: problem for name in wanted if (problem := backends.problem(name))}
    usable = tuple(name for name in wanted if name not in problems)
    for name, problem in problems.items():
        message = f"the {name} backend is unavailable: {problem}"
        if name in optional or not usable:
            raise UsageError(message)
        print("dslbench:", message, file=sys.stderr)
    return usable, problems


def choose_tuning(budget: int | None, retune: bool) -> tuple[int, bool]:
    """Where no flag says otherwise, the environment's."""
    try:
        return budget or tuning.budget(), retune or tuning.retuning()
    except ValueError as error:
        raise UsageError(str(error)) from error
