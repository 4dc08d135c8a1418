"""The checks alone, with the edge cases."""

import argparse
from collections import Counter
from typing import TYPE_CHECKING

import ops
from dslbench.errors import UsageError
from dslbench.options import flags
from dslbench.results.names import OK, UNSUPPORTED

if TYPE_CHECKING:
    from dslbench.measure.trials import Trial


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for add in (flags.add_narrowing, flags.add_outsiders, flags.add_device, flags.add_timeout):
        add(parser)
    parser.set_defaults(tuning_budget=None, retune=False)


def main(options: argparse.Namespace) -> int:
    from dslbench.cases.catalog import cases_of
    from dslbench.measure import devices, settings, trials
    from dslbench.run.worker import FaultError, Worker

    scope = settings.choose_scope(options, devices.choose(options.device))
    pairs = [
        (case.name, name)
        for case in cases_of(scope.operators, scope.directions)
        for name in case.candidates or scope.backends
        if case.candidates or case.operator in ops.get_backend(name).operators
    ]
    if not pairs:
        raise UsageError("no backend of --backends has an operator of --ops; see `dslbench list`")
    worker, failures = Worker(scope, scope.device, options.timeout), len(scope.unavailable)
    try:
        for operator, name in pairs:
            try:
                made = worker.call(trials.try_all, scope, operator, name)
            except FaultError as fault:
                task = fault.culprit or "all checks"
                made = [trials.Trial(task=task, status=fault.status, reason=fault.reason)]
            print(f"{operator} on {name}: {_summary(made)}", flush=True)
            failures += sum(trial.faulty for trial in made)
    finally:
        worker.abort()
        worker.stop()
    print(f"{failures} failed" if failures else "Every check passed")
    return 1 if failures else 0


def _summary(trials: "list[Trial]") -> str:
    statuses = Counter(trial.status for trial in trials)
    if set(statuses) == {UNSUPPORTED}:
        return f"{UNSUPPORTED}: {trials[0].reason}"
    counts = ", ".join(f"{count} {status}" for status, count in statuses.items())
    details = (f"  {one.status}: {one.task}: {one.reason}" for one in trials if one.status != OK)
    return "\n".join([counts, *details])
