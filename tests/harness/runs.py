"""Runs of many shapes, with times from which the claims follow by hand."""

import functools

from dslbench.experiments.code.command import count
from dslbench.results.store import Results
from tests.harness.samples import HOSTILE, RUN, generation_record, gpu_results, operator_record

OPERATORS = "add", "addmm", "bmm", "mm", "silu", "softmax"
# The tuned kernels' speed-ups. The plain ones take twice as long.
SPEEDUPS = {"triton": (1, 2, 2, 2, 2, 4), "ninetoothed": (0.5, 1, 1, 1, 1, 2)}


@functools.cache
def counted():
    return count(OPERATORS, ["forward"], list(SPEEDUPS)).records.values()


def timed(speedups=SPEEDUPS, operators=OPERATORS):
    results = Results([RUN])
    for at, operator in enumerate(operators):
        for mode, time in ("eager", 100), ("compiled", 120):
            results.add([operator_record(operator, "torch", mode, time)])
        for name, own in speedups.items():
            for tier, time in ("tuned", 100), ("plain", 200):
                results.add([operator_record(operator, name, tier, time / own[at])])
    return results


def whole():
    results = timed()
    others = gpu_results().records.values()
    results.add([*counted(), *(one for one in others if one.experiment != "ops")])
    return results


def only(results, keep):
    return Results(results.runs, {k: one for k, one in results.records.items() if keep(one)})


def failing(results, chosen):
    results.add([one.but(status="failed") for one in results.records.values() if chosen(one)])
    return results


def with_copies(results, names, keep=lambda record: True):
    """More languages, for which Triton's records stand in."""
    own = [one for one in results.records.values() if one.backend == "triton" and keep(one)]
    results.add(one.but(backend=name, label=name) for name in names for one in own)
    return results


def interpreted():
    results = whole()
    results.runs = [RUN.but(environment=RUN.environment.but(hardware="CPU", timer="interpreter"))]
    return results


def many_operators():
    names = [f"an_operator_of_mine_{number}" for number in range(200)]
    results = timed({name: [1] * 200 for name in SPEEDUPS}, names)
    return failing(results, lambda one: one.backend == "triton" and one.operator[-1] in "0123")


def long_names():
    results = with_copies(whole(), ["W" * 150, HOSTILE.replace("中", "")])
    results.add([generation_record(name, 1, model="M" * 200) for name in ("triton", "torch")])
    return only(results, lambda one: one.experiment != "generate" or "M" in one.model)


RUNS = {
    "nothing": lambda: Results([RUN]),
    "code alone": lambda: only(whole(), lambda one: one.experiment == "code"),
    "no code": lambda: only(whole(), lambda one: one.experiment != "code"),
    "no PyTorch": lambda: only(whole(), lambda one: one.backend not in ("torch", "dense")),
    "PyTorch alone": lambda: only(whole(), lambda one: one.backend not in SPEEDUPS),
    "one task": lambda: only(whole(), lambda one: getattr(one, "operator", "") == "mm"),
    "no GPU": interpreted,
    "all failed": lambda: failing(whole(), lambda one: True),
    "the languages failed": lambda: failing(whole(), lambda one: one.backend in SPEEDUPS),
    "long names": long_names,
    "200 operators": many_operators,
}
