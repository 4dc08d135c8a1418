"""Check and time each backend's selective MLP at each count of active neurons."""

import functools
from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dslbench.cases.case import Case, Shape
from dslbench.cases.catalog import case_named
from dslbench.experiments.gather import GatherOptions, GatherRecord
from dslbench.measure import backends, rehearsals, timer
from dslbench.measure.ceilings import least_seconds
from dslbench.measure.checker import Checker
from dslbench.measure.contest import Contest, Entrant
from dslbench.measure.faults import failing_alone
from dslbench.measure.job import Job
from dslbench.measure.lineup import call_once, line_up
from dslbench.measure.settings import Settings
from dslbench.results.names import DENSE
from modules import SelectiveMLP

_FEWEST = 512
_OPERATORS = ("gather_matmul_col", "gather_matmul_row")


def plan(settings: Settings, options: GatherOptions) -> list[Job]:
    return [_job(settings, options, active) for active in active_counts(options)]


def _job(settings: Settings, options: GatherOptions, active: int) -> Job:
    batch, features, neurons = options.batch, options.features, options.neurons
    task, dtype = f"mlp({batch}, {features}, {neurons})", settings.dtype or "float16"
    record = GatherRecord(
        task=task, dtype=dtype, batch=batch, features=features, neurons=neurons, active=active
    )
    return Job(
        f"{active} neurons",
        line_up(record, settings, yardsticks=[DENSE]),
        functools.partial(_measure, settings, options),
        # The weights and the hidden layer, in float32.
        least_bytes=4 * (neurons * (2 * features + batch) + batch * features),
        operators=_OPERATORS,
        rehearsal=rehearsals.of_cases(calls(options, active), dtype, settings.device),
    )


def active_counts(options: GatherOptions) -> list[int]:
    """From 512, doubling up to the step and then by the step. Also a tenth, and all."""
    doublings = (_FEWEST << power for power in range((options.step // _FEWEST).bit_length()))
    counts = {*doublings, *range(options.step, options.neurons, options.step), _FEWEST}
    counts = {count for count in counts if _FEWEST <= count < options.neurons}
    return sorted(counts | {max(round(options.neurons / 10), 1), options.neurons})


def calls(sizes: GatherOptions, active: int) -> list[tuple[Case, Shape]]:
    """Those that the selective MLP makes."""
    shape = sizes.batch, sizes.features, sizes.neurons, active
    return [(case_named(name), shape) for name in _OPERATORS]


@torch.no_grad()
def _measure(settings: Settings, options: GatherOptions, records: list[GatherRecord]) -> None:
    dense, x, order = _setup(settings, options, records[0].dtype)
    reference = functools.partial(_with_others_zeroed, dense)
    some = Checker(reference, (x, order[: records[0].active].clone()), stacked_roundings=True)
    every = Checker(functools.partial(reference, index=order), (x,), stacked_roundings=True)
    with Contest[GatherRecord](settings) as contest:
        for record in records:
            with failing_alone(record):
                if record.backend == DENSE:
                    contest.enter(record, dense, every)
                else:
                    backends.require(record.backend, _OPERATORS)
                    contest.enter(record, SelectiveMLP(dense, record.backend), some)
        weights = 2 * records[0].active * options.features
        least = 0 if settings.interpreted else least_seconds(weights * x.itemsize, 0)
        contest.time(least)
        if not settings.interpreted:
            contest.each(Entrant.note_peak_bytes)


def _setup(settings: Settings, sizes: GatherOptions, dtype: str) -> tuple[Any, Tensor, Tensor]:
    """The MLP, its input, and the order in which its neurons become active."""
    torch.manual_seed(settings.seed)
    features, neurons = sizes.features, sizes.neurons
    with torch.device(settings.device):
        dense = nn.Sequential(nn.Linear(features, neurons), nn.ReLU(), nn.Linear(neurons, features))
        x, order = torch.randn(sizes.batch, features), torch.randperm(neurons)
    return dense.to(getattr(torch, dtype)), x.to(getattr(torch, dtype)), order


def _with_others_zeroed(dense: nn.Sequential, x: Tensor, index: Tensor) -> Tensor:
    """In the dtype of `x`, and with no gather."""
    up_weight, up_bias, down_weight, down_bias = (part.to(x.dtype) for part in dense.parameters())
    hidden = F.linear(x, up_weight, up_bias).relu()
    active = torch.zeros_like(up_bias).index_fill(0, index, 1)
    return F.linear(hidden * active, down_weight, down_bias)


def calls_to_tune(backend: str) -> Iterator[timer.Call]:
    for active in 512, 1024, 2048, 3277, 4096, 16384, 32768:
        for case, shape in calls(GatherOptions(), active):
            yield functools.partial(call_once, backend, case, shape)
