"""The `gather` experiment: a dense MLP against each backend's selective MLP, by density."""

import functools

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dslbench import timing
from dslbench.checking import Checker
from dslbench.contest import Contest, failing_alone, line_up
from dslbench.experiments import Job, lacking
from dslbench.options import GatherOptions
from dslbench.results import DENSE, Record
from dslbench.settings import Settings
from modules import SelectiveMLP

LEAVES_TRACES = True  # The weights stay in memory.

_FEWEST = 512
_OPERATORS = ("gather_matmul_col", "gather_matmul_row")


def plan(settings: Settings) -> list[Job]:
    measure = functools.partial(_measure, settings)
    sizes = settings.gather  # The weights and the hidden layer, in float32.
    elements = sizes.neurons * (2 * sizes.features + sizes.batch) + sizes.batch * sizes.features
    return [
        Job(f"{active} neurons", _entries(active, settings), measure, least_bytes=4 * elements)
        for active in active_counts(settings.gather)
    ]


def active_counts(options: GatherOptions) -> list[int]:
    """From 512, doubling up to the step and then by the step. Also a tenth, and all."""
    doublings = (_FEWEST << power for power in range((options.step // _FEWEST).bit_length()))
    counts = {*doublings, *range(options.step, options.neurons, options.step), _FEWEST}
    counts = {count for count in counts if _FEWEST <= count < options.neurons}
    return sorted(counts | {max(round(options.neurons / 10), 1), options.neurons})


def _entries(active: int, settings: Settings) -> list[Record]:
    sizes = {name: getattr(settings.gather, name) for name in ("batch", "features", "neurons")}
    identity = {
        "experiment": "gather",
        "task": "mlp({batch}, {features}, {neurons})".format(**sizes),
        **sizes,
        "active": active,
        "dtype": settings.dtype or "float16",
        "compile_mode": settings.compile_mode,
    }
    return [identity | row for row in line_up(settings, ["tuned"], [DENSE])]


@torch.no_grad()
def _measure(settings: Settings, records: list[Record]) -> list[Record]:
    dense, x, order = _setup(settings, records[0]["dtype"])
    reference = functools.partial(_with_others_zeroed, dense)
    some = Checker(reference, (x, order[: records[0]["active"]].clone()), stacked_roundings=True)
    every = Checker(functools.partial(reference, index=order), (x,), stacked_roundings=True)

    contest = Contest(settings)
    for record in records:
        with failing_alone(record):
            if record["backend"] == DENSE:
                contest.enter(record, dense, every)
            elif missing := lacking(record["backend"], _OPERATORS):
                record.update(missing)
            else:
                contest.enter(record, SelectiveMLP(dense, record["backend"]), some)
    contest.time(overheads=False)
    if not settings.interpreted:
        for entrant in contest.entrants:
            entrant.note({"peak_bytes": timing.peak_bytes(entrant.call)})
    return records


@functools.lru_cache(maxsize=1)
def _setup(settings: Settings, dtype: str) -> tuple[nn.Sequential, Tensor, Tensor]:
    """The MLP, its input, and the order in which its neurons become active."""
    torch.manual_seed(settings.seed)
    features, neurons = settings.gather.features, settings.gather.neurons
    with torch.device(settings.device):
        dense = nn.Sequential(nn.Linear(features, neurons), nn.ReLU(), nn.Linear(neurons, features))
        x, order = torch.randn(settings.gather.batch, features), torch.randperm(neurons)
    return dense.to(getattr(torch, dtype)), x.to(getattr(torch, dtype)), order


def _with_others_zeroed(dense: nn.Sequential, x: Tensor, index: Tensor) -> Tensor:
    """In the dtype of `x`, and with no gather."""
    up_weight, up_bias, down_weight, down_bias = (part.to(x.dtype) for part in dense.parameters())
    hidden = F.linear(x, up_weight, up_bias).relu()
    return F.linear(
        hidden * torch.zeros_like(up_bias).index_fill(0, index, 1), down_weight, down_bias
    )
