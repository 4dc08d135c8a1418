"""Every experiment, then the report."""

import argparse
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from dslbench.errors import narrow
from dslbench.experiments import all_experiments, chapters, default_experiments, load_results
from dslbench.options import flags
from dslbench.options.values import positive, several
from dslbench.results.folder import claimed
from dslbench.results.names import NO_REFERENCE, SKIPPED
from dslbench.results.records import passed
from dslbench.results.store import FILE_NAME, Results
from dslbench.run.placement import Placement, choose_placement

if TYPE_CHECKING:
    from dslbench.run.runner import Request

_COMPILE_MODES = ("default", "max-autotune-no-cudagraphs")
_ROUNDS, _ROUNDS_OF_ALL = 12, 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, usual = parser.add_argument, default_experiments()
    others = "".join(f"; {name} only if named" for name in all_experiments() if name not in usual)
    add("--experiments", nargs="+", metavar="NAME", help=f"default: {' '.join(usual)}{others}")
    for add_flags in (flags.add_narrowing, flags.add_outsiders, flags.add_device):
        add_flags(parser)
    add("--output-dir", type=Path, default=flags.DEFAULT_FOLDER, help="default: results")
    add("--quick", action="store_true", help="small sizes and 2 new tokens; always so on the CPU")
    rounds = f"of timing a call (default: {_ROUNDS}; without --experiments: {_ROUNDS_OF_ALL})"
    add("--rounds", type=several, metavar="N", help=rounds)
    add("--compile-mode", choices=_COMPILE_MODES, default="default", help="of torch.compile")
    add("--tuning-budget", type=positive, metavar="N", help="candidates a kernel (default: 8)")
    flags.add_repeatability(parser)
    add("--resume", action="store_true", help="do what the folder's last run has left undone")
    flags.add_timeout(parser)
    Placement.add_to(parser, title="many GPUs")
    for name, experiment in all_experiments().items():
        experiment.options.add_to(parser, name)


def main(options: argparse.Namespace) -> int:
    from dslbench.measure.processes import cores
    from dslbench.report.paper import Paper
    from dslbench.report.writer import write_report
    from dslbench.run import runner
    from dslbench.run.progress import log

    placement, request, folder = choose_placement(options), requested(options), options.output_dir
    with claimed(folder):
        results = load_results(folder) if (folder / FILE_NAME).exists() else Results()
        missing = runner.run(request, placement, results, folder)
        written = write_report(Paper(results), chapters(), folder, cores())

    log(f"\n{written.ending}")
    failures = len(request.settings.unavailable) + sum(one.faulty for one in results.newest)
    statuses = Counter(record.status for record in results.newest)
    if missing:
        log(f"{missing} cases did not run. The same command with --resume runs them.")
    verdict = "Every check passed" if any(map(passed, results.newest)) else "Nothing was checked"
    verdict = f"{failures} failed" if failures else verdict
    if unchecked := statuses[NO_REFERENCE]:
        verdict = f"{failures} failed, and {unchecked} records have no reference"
    if statuses[SKIPPED]:
        log("Default sizes that do not fit this device were skipped. The report lists them.")
    log(f"{verdict}. Results are in {folder}")
    return 1 if failures or unchecked or missing or not written.whole else 0


def requested(options: argparse.Namespace) -> "Request":
    from dslbench.measure.settings import Settings, choose_scope
    from dslbench.run.runner import Request

    scope, known = choose_scope(options, choose_placement(options).kind), all_experiments()
    settings = Settings(
        **vars(scope),
        operators_named=bool(options.ops or scope.operator_files),
        quick=options.quick or scope.interpreted,
        rounds=options.rounds or (_ROUNDS if options.experiments else _ROUNDS_OF_ALL),
        compile_mode=options.compile_mode,
        seed=options.seed,
    )
    defaults = default_experiments().items()
    usual = [name for name, one in defaults if one.takes_operators or not scope.operator_files]
    names = narrow("experiment", options.experiments or usual, known)
    # A wrong option is refused even if its experiment is not among those that run.
    kind = settings.quick, not options.experiments
    every = {name: one.options.chosen(options, name, *kind) for name, one in known.items()}
    experiments = {known[name]: every[name] for name in names}
    return Request(settings, experiments, options.arguments, options.resume, options.timeout)
