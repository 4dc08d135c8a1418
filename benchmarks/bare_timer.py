"""How far the checks between samples move the core tasks' ratios, in percent. It needs a GPU."""

import functools
import statistics

import pandas as pd
import torch

import ops
from dslbench import cli
from dslbench.cases.catalog import all_cases, case_named
from dslbench.cli.run import requested
from dslbench.experiments.ops import OperatorRecord
from dslbench.measure import devices
from dslbench.measure.contest import Contest, Entrant
from dslbench.measure.job import Job
from dslbench.measure.lineup import enter_all
from dslbench.measure.settings import Settings
from ops.shared.machine.internals import delay_device
from ops.shared.tuning.timer import l2_flusher, take_turns

CALL = "run --experiments ops --directions forward --backends helion ninetoothed triton torch"
SAMPLES = 15
DELAY_CYCLES = 4_000_000


def queued_at_once(entrant: Entrant, cycles: int = DELAY_CYCLES) -> float:
    """The median of unchecked samples, on the inputs that all share."""
    call = functools.partial(entrant.function, *entrant.checker.args, **entrant.checker.kwargs)
    flush_l2, spans = l2_flusher(), []
    delay_device(cycles)
    for _ in range(SAMPLES):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        flush_l2()
        start.record()
        call()
        end.record()
        if start.query():  # The GPU has waited for the host.
            return queued_at_once(entrant, 4 * cycles)
        spans.append((start, end))
    torch.cuda.synchronize()
    return statistics.median(start.elapsed_time(end) for start, end in spans) / 1e3


def speedups(seconds: dict[Entrant, float]) -> pd.Series:
    named = pd.Series({(one.record.backend, one.record.variant): x for one, x in seconds.items()})
    return named[ops.BASELINE].min() / named.drop(ops.BASELINE, level=0)


def percent_moved(settings: Settings, job: Job) -> pd.Series:
    """The bare timer runs before the usual one and after it."""

    def bare() -> pd.Series:
        entrants = {one: one for one in contest.entrants}
        rounds = take_turns(entrants, queued_at_once, 1 + settings.rounds)
        return speedups({one: statistics.median(own[1:]) for one, own in rounds.items()})

    with Contest[OperatorRecord](settings) as contest:
        enter_all(contest, job.entries, case := case_named(job.name), case.full, settings)
        before = bare()
        contest.time()
        usual = speedups({one: one.record.seconds for one in contest.entrants})
        return 100 * (usual / (before * bare()) ** 0.5 - 1)


if __name__ == "__main__":
    devices.prepare("cuda")
    core = [name for name, case in all_cases().items() if case.core]
    request = requested(cli.parse([*CALL.split(), "--ops", *core]))
    moved = {job.name: percent_moved(request.settings, job) for job in request.plan()}
    print(pd.DataFrame(moved).T.round(1).to_string())
