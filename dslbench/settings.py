"""A command's options, checked and with their defaults filled in."""

import argparse
import itertools
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import ops
from dslbench import backends, experiments, outside
from dslbench.cases import all_cases
from dslbench.errors import UsageError, require_known
from dslbench.options import GatherOptions, MoeOptions, SweepOptions, TrainOptions
from dslbench.placement import Placement
from dslbench.results import BACKWARD, DIRECTIONS, PAPER, SIZES
from ops.shared import discovery, tuning

FULL_LENGTHS = (128, 512, 2048)
QUICK_LENGTHS = (2,)
OF_OPERATORS = ("ops", "sweep")
NORM_FAMILY = ("fused_add_rms_norm", "poly_norm")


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
    experiments: tuple[str, ...]
    swept: tuple[str, ...]
    """The operators of `sweep`."""
    sizes: tuple[str, ...]
    quick: bool
    model: str
    max_new_tokens: tuple[int, ...]
    loop: str | None
    rounds: int
    compile_mode: str
    seed: int
    gather: GatherOptions
    train: TrainOptions
    sweep: SweepOptions
    moe: MoeOptions


def choose_scope(options: argparse.Namespace, device: str) -> Scope:
    """With operators of the user's own, those alone are the default."""
    declared = outside.bring(options.add_backend, options.add_operator)
    names = options.ops or declared or None
    operators, directions = choose_operators(names), choose_directions(options.directions, names)
    only_outside = all(all_cases()[operator].candidates for operator in operators)
    usable, unavailable = choose_backends(options.backends or [ops.BASELINE] * only_outside)
    return Scope(
        operators=operators,
        directions=directions,
        backends=usable,
        unavailable=tuple(unavailable.items()),
        added_backends=tuple(options.add_backend),
        operator_files=tuple(options.add_operator),
        device=device,
        dtype=options.dtype,
        tuning_budget=options.tuning_budget or default_budget(),
        retune=choose_retune(options.retune),
    )


def run_settings(options: argparse.Namespace) -> Settings:
    scope = choose_scope(options, Placement.chosen(options).kind)
    quick = options.quick or scope.interpreted
    lengths = options.max_new_tokens or (QUICK_LENGTHS if quick else FULL_LENGTHS)
    sizes = _narrow("size", options.sizes or [PAPER], SIZES)
    chosen = options.experiments or (OF_OPERATORS if scope.operator_files else None)
    settings = Settings(
        **vars(scope),
        experiments=_narrow("experiment", chosen, experiments.NAMES),
        swept=scope.operators if options.ops or scope.operator_files else NORM_FAMILY,
        sizes=(PAPER,) if quick else sizes,
        quick=quick,
        model=default_model(scope.device) if options.model is None else options.model,
        max_new_tokens=tuple(dict.fromkeys(lengths)),
        loop=options.loop,
        rounds=options.rounds,
        compile_mode=options.compile_mode,
        seed=options.seed,
        gather=GatherOptions.chosen(options, quick),
        train=TrainOptions.chosen(options, quick),
        sweep=SweepOptions.chosen(options, quick),
        moe=MoeOptions.chosen(options, quick),
    )
    if "ops" in settings.experiments:
        _require_cases(settings)
    if options.model is not None:
        from dslbench.llm.models import check_model  # Importing transformers takes seconds.

        check_model(settings.model)
        if "generate" in settings.experiments:
            check_loop(settings.model, settings.loop)
    if "train" in settings.experiments and (settings.train.text or settings.train.tokenizer):
        from dslbench.training.corpus import load_corpus

        load_corpus(settings.train)
    return settings


def _require_cases(settings: Settings) -> None:
    kinds = itertools.product(settings.sizes, settings.directions)
    measured = {operator for kind in kinds for operator in all_cases(*kind)}
    if not measured & set(settings.operators):
        cases = "backward cases" if settings.directions == (BACKWARD,) else "cases"
        found = f"{cases} only of {', '.join(sorted(measured))}" if measured else f"no {cases}"
        raise UsageError(f"--sizes {' '.join(settings.sizes)} has {found}")


def check_loop(model: str, loop: str | None) -> None:
    """Refuse a loop that cannot run the model's architecture, before its weights are read."""
    from dslbench.llm.loops import choose_loop
    from dslbench.llm.models import skeleton

    if loop:
        choose_loop(skeleton(model), loop)


def choose_operators(names: Sequence[str] | None) -> tuple[str, ...]:
    return _narrow("operator", names, all_cases())


def choose_directions(
    names: Sequence[str] | None, operators: Sequence[str] | None
) -> tuple[str, ...]:
    directions = _narrow("direction", names, DIRECTIONS)
    differentiable = all_cases(PAPER, BACKWARD)
    if directions == (BACKWARD,) and operators and not differentiable.keys() & operators:
        raise UsageError(f"--directions backward needs one of {', '.join(differentiable)} in --ops")
    return directions


def choose_backends(names: Sequence[str] | None) -> tuple[tuple[str, ...], dict[str, str]]:
    """Those that can be used, and why the others cannot. An optional extra is never missed."""
    known, available = ops.known_backends(), ops.available_backends()
    optional = [name for name in known if name not in available and not discovery.added(name)]
    wanted = _narrow("backend", names or [name for name in known if name not in optional], known)
    problems = {name: problem for name in wanted if (problem := backends.problem(name))}
    usable = tuple(name for name in wanted if name not in problems)
    for name, problem in problems.items():
        message = f"the {name} backend is unavailable: {problem}"
        if name in optional or not usable:
            raise UsageError(message)
        print("dslbench:", message, file=sys.stderr)
    return usable, problems


def default_model(device: str) -> str:
    return "random:tiny" if device == "cpu" else "random:llama-8b"


def default_model_dtype(device: str) -> str:
    return "float32" if device == "cpu" else "bfloat16"


def default_budget() -> int:
    try:
        return tuning.budget()
    except ValueError as error:
        raise UsageError(str(error)) from error


def choose_retune(asked: bool) -> bool:
    try:
        return asked or tuning.retuning()
    except ValueError as error:
        raise UsageError(str(error)) from error


def _narrow(kind: str, names: Sequence[str] | None, known: Collection[str]) -> tuple[str, ...]:
    require_known(kind, names or (), known)
    return tuple(name for name in known if names is None or name in names)
