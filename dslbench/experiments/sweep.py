"""The `sweep` experiment: an operator over a grid of shapes, forward and backward apart."""

import functools

import torch

from dslbench import timing
from dslbench.cases import Case, all_cases, case_named
from dslbench.checking import Checker
from dslbench.contest import Entrant, line_up
from dslbench.entering import check_all, cross_check
from dslbench.errors import UsageError, one_line
from dslbench.experiments import Job
from dslbench.memory import least_bytes
from dslbench.results import PAPER, Record
from dslbench.settings import Settings
from ops.shared.binding.catalog import check_call

LEAVES_TRACES = False


def plan(settings: Settings) -> list[Job]:
    measure = functools.partial(_measure, settings)
    return [
        Job(
            f"{case.name} {_written(shape)}",
            _entries(case, shape, settings),
            measure,
            least_bytes=least_bytes(case, shape, settings.dtype or case.dtype),
        )
        for direction in settings.directions
        for case in all_cases(PAPER, direction).values()
        if case.operator in settings.swept
        for shape in settings.sweep.shapes or case.sweep_shapes(settings.quick)
    ]


def _written(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape))


def _require_valid(case: Case, shape: tuple[int, ...]) -> None:
    axes = case.axes.split()
    if len(shape) != len(axes):
        raise UsageError(
            f"--sweep-shapes {_written(shape)} does not suit {case.operator}, whose sizes are "
            f"{', '.join(axes)}; --ops chooses the operators"
        )
    if case.reference:  # No shared check knows it.
        return

    def stand_in(*size: int) -> torch.Tensor:
        return torch.zeros(size, device="meta" if size else "cpu")

    try:
        check_call(case.operator, *case.arguments(stand_in, *shape), **case.options)
    except (ValueError, RuntimeError) as error:
        raise UsageError(
            f"--sweep-shapes {_written(shape)} does not suit {case.operator}: {one_line(error)}"
        ) from error


def _entries(case: Case, shape: tuple[int, ...], settings: Settings) -> list[Record]:
    _require_valid(case, shape)
    identity = {
        "experiment": "sweep",
        "operator": case.name,
        "axes": case.axes.split(),
        "shape": list(shape),
        "dtype": settings.dtype or case.dtype,
        "compile_mode": settings.compile_mode,
    }
    return [identity | row for row in line_up(settings, ["tuned"], case=case)]


def _measure(settings: Settings, records: list[Record]) -> list[Record]:
    case = case_named(records[0]["operator"])
    contest, checker = check_all(settings, case, tuple(records[0]["shape"]), records)
    cross_check(contest.entrants, binding=False)
    contest.time(overheads=False)
    if not settings.interpreted:
        for entrant in contest.entrants:
            entrant.note({"peak_bytes": _peak_bytes(entrant, checker, case)})
    return records


def _peak_bytes(entrant: Entrant, checker: Checker, case: Case) -> int:
    """A backward's includes its forward pass, and so whatever that keeps for it."""
    return timing.peak_bytes(lambda: checker.bind(entrant.function, entrant.args, case.options)())
