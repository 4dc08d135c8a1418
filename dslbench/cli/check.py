"""The checks alone, with the edge cases."""

import argparse
import contextlib
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from dslbench.errors import UsageError
from dslbench.options import flags
from dslbench.options.values import positive
from dslbench.results.names import NO_REFERENCE, OK, UNSUPPORTED
from ops import BASELINE
from ops.shared.targets import TARGETS

if TYPE_CHECKING:
    from dslbench.measure.trials import Trial


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for add in (flags.add_narrowing, flags.add_outsiders, flags.add_device, flags.add_timeout):
        add(parser)
    either = parser.add_mutually_exclusive_group().add_argument
    either("--sanitize", action="store_true", help="under NVIDIA's compute-sanitizer")
    either("--target", choices=TARGETS, help="only compile for such a GPU, and hold to its limits")
    budget = "with --target, the fitting candidates to compile for a call (default: 8)"
    parser.add_argument("--tuning-budget", type=positive, metavar="N", help=budget)
    parser.set_defaults(retune=False)


def main(options: argparse.Namespace) -> int:
    from dslbench.cases.catalog import cases_of
    from dslbench.measure import devices, settings, trials, workspace
    from dslbench.measure.processes import most_at_once
    from dslbench.run.gate import Gate
    from dslbench.run.progress import Progress

    if options.target and options.device:
        raise UsageError("--target uses no device, so it does not go with --device")
    if options.tuning_budget and not options.target:
        raise UsageError("--tuning-budget goes only with --target: a check runs every candidate")
    device = "cpu" if options.target else devices.choose(options.device)
    scope = settings.choose_scope(options, device)
    if options.sanitize and workspace.SANITIZER_VARIABLE not in os.environ:
        return _under_the_sanitizer(options.arguments, scope.interpreted)
    pairs = {
        (case.name, name): list(dict.fromkeys(by_tier.values()))
        for case in cases_of(scope.operators, scope.directions)
        for name in case.candidates or scope.backends
        if not (options.target and name == BASELINE)
        if (by_tier := trials.subjects(case.name, name))
    }
    if not pairs:
        what = "a kernel for" if options.target else "an operator of"
        raise UsageError(f"no backend of --backends has {what} --ops; see `dslbench list`")
    full_size = not (scope.interpreted or options.sanitize)
    # The paper sizes and their references take several times the memory of the other trials.
    workers = most_at_once(devices.memory_bytes(scope.device) // (4 if full_size else 1))
    every: list[Trial] = []
    gate = Gate(scope, [device], options.timeout, workers, options.target or "")
    with contextlib.closing(gate):
        gate.submit((one for subjects in pairs.values() for one in subjects), full_size=full_size)
        if not scope.interpreted:
            with contextlib.closing(Progress()) as progress:
                gate.wait(progress)
        for (operator, name), subjects in pairs.items():
            made = [
                trial.but(task=f"{subject.tier}, " * (len(subjects) > 1) + trial.task)
                for subject in subjects
                for trial in gate.trials(subject)
            ]
            print(f"{operator} on {name}: {_summary(made, name != BASELINE)}", flush=True)
            every += made
    if failures := len(scope.unavailable) + sum(trial.faulty for trial in every):
        print(f"{failures} failed")
    elif unchecked := sum(trial.status == NO_REFERENCE for trial in every):
        print(f"{unchecked} calls have no reference")
    elif not (passed := sum(trial.status == OK for trial in every)):
        print("Nothing was checked: every call is unsupported")
    else:
        declined = len(every) - passed
        verdict = f"Every call fits {options.target}" if options.target else "Every check passed"
        print(verdict + f", and {declined} calls are unsupported" * bool(declined))
        return 0
    return 1


def _summary(trials: "list[Trial]", of_a_kernel: bool) -> str:
    statuses = Counter(trial.status for trial in trials)
    if set(statuses) == {UNSUPPORTED}:
        return f"{UNSUPPORTED}: {trials[0].reason}"
    lines = [", ".join(f"{count} {status}" for status, count in statuses.items())]
    lines += [f"  {one.status}: {one.task}: {one.reason}" for one in trials if one.status != OK]
    if of_a_kernel and (names := sorted({name for one in trials for name in one.pytorch_ops})):
        lines.append(f"  hands arithmetic to PyTorch: {', '.join(names)}")
    return "\n".join(lines)


def _under_the_sanitizer(arguments: list[str], interpreted: bool) -> int:
    """The same command again. An access outside a tensor then fails the trial that makes it."""
    from dslbench.measure.workspace import SANITIZER_VARIABLE

    if interpreted:
        raise UsageError("--sanitize needs a GPU")
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
    search = os.pathsep.join([os.environ.get("PATH", ""), str(toolkit)])
    if not (sanitizer := shutil.which("compute-sanitizer", path=search)):
        raise UsageError(f"--sanitize needs compute-sanitizer, on the PATH or in {toolkit}")
    root = str(Path(__file__).parents[2])
    program = (
        f"import sys; sys.path.insert(0, {root!r}); from dslbench.cli import main; exit(main())"
    )
    tool = [sanitizer, "--target-processes=all", "--error-exitcode=1", "--report-api-errors=no"]
    tool += ["--kernel-name-exclude", "kns=cudnn"]  # Its attention reads past the end of a mask.
    # PyTorch's allocator would put many tensors in what the sanitizer sees as one allocation.
    environment = os.environ | {SANITIZER_VARIABLE: "1", "PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    command = [*tool, sys.executable, "-c", program, *arguments]
    return int(subprocess.run(command, env=environment).returncode != 0)
