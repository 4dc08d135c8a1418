"""The command line. Each command imports what it needs, so that `report` runs without torch."""

import argparse
import errno
import io
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from dslbench.errors import UsageError
from dslbench.experiments import NAMES
from dslbench.folder import claimed
from dslbench.options import (
    GatherOptions,
    MoeOptions,
    SweepOptions,
    TrainOptions,
    above_zero,
    assignment,
    count,
    length,
    positive,
    seconds,
    several,
)
from dslbench.placement import DEFAULT_TIMEOUT, Placement
from dslbench.report.fitting import Page
from dslbench.results import DIRECTIONS, DTYPES, FILE_NAME, LOOPS, SIZES, Results
from ops import BASELINE, available_backends

COMPILE_MODES = ("default", "max-autotune-no-cudagraphs")
_RESULTS = Path("results")
_PUBLISHED = Path(__file__).parents[1] / "docs/h100"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_KEPT = "What a run has saved is whole, and --resume goes on from there."


def main(argv: Sequence[str] | None = None) -> int:
    """Return the exit status: 0 all well, 1 a case failed, 2 a wrong call."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        arguments = sys.argv[1:] if argv is None else argv
        options = _parser().parse_args(arguments, argparse.Namespace(arguments=arguments))
        return options.command(options)
    except UsageError as error:
        print("dslbench: error:", *str(error).split(), file=sys.stderr)
        return 2
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        print(f"dslbench: error: {error}. {_KEPT}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"dslbench: interrupted. {_KEPT}", file=sys.stderr)
        return 130


def _run(options: argparse.Namespace) -> int:
    from dslbench.runner import run
    from dslbench.settings import run_settings

    where = Placement.chosen(options), options.output_dir
    return 0 if run(run_settings(options), *where, options.arguments, options.resume) else 1


def _infer(options: argparse.Namespace) -> int:
    from dslbench.llm.infer import infer

    print(json.dumps(infer(options), indent=2))
    return 0


def _code(options: argparse.Namespace) -> int:
    from dslbench import outside
    from dslbench.experiments.code import measure_all
    from dslbench.report.code_tables import code_document
    from dslbench.settings import choose_backends, choose_directions, choose_operators

    outside.bring(options.add_backend, [])
    operators = choose_operators(options.ops)
    directions = choose_directions(options.directions, options.ops)
    usable, unavailable = choose_backends(options.backends)
    if not (records := measure_all(operators, usable, directions)):
        raise UsageError("only a DSL has kernels to count; name one in --backends")
    print(code_document(records), end="")
    return 1 if unavailable else 0


def _check(options: argparse.Namespace) -> int:
    from dslbench import devices
    from dslbench.settings import choose_scope
    from dslbench.verifying import verify

    return (
        0 if verify(choose_scope(options, devices.choose(options.device)), options.timeout) else 1
    )


def _list(options: argparse.Namespace) -> int:
    from dslbench import outside
    from dslbench.listing import listing

    outside.bring(options.add_backend, options.add_operator)
    print(listing())
    return 0


def _report(options: argparse.Namespace) -> int:
    from dslbench.report.choices import Choices
    from dslbench.report.writing import write_report

    source = options.dir or _RESULTS
    folder = source.parent if source.is_file() else source
    if not (options.dir or (source / FILE_NAME).exists()) and _PUBLISHED.exists():
        source, folder = _PUBLISHED, _RESULTS / _PUBLISHED.name
        print(f"{_RESULTS} holds no run, so this is the published H100 report", file=sys.stderr)
    results, folder = Results.load(source), options.output_dir or folder
    page = Page(options.column_width, options.columns)
    choices = Choices(options.ops, options.backends, dict(options.rename), options.baseline, page)
    with claimed(folder):
        print(write_report(results, folder, choices, os.cpu_count() or 1), end="")
    print(f"The report is in {folder}", file=sys.stderr)
    return 0


def _compare(options: argparse.Namespace) -> int:
    from dslbench.report.comparing import Comparison
    from dslbench.report.comparison_tables import comparison_document, comparison_text

    comparison = Comparison(Results.load(options.a), Results.load(options.b))
    print(comparison_text(comparison))
    try:
        options.output.write_text(comparison_document(comparison), encoding="utf-8")
    except OSError as error:
        raise UsageError(f"cannot write {options.output}: {error.strerror}") from error
    below = comparison.below(options.fail_below) if options.fail_below else []
    for name in below:
        print(f"dslbench: below {options.fail_below:g}: {name}", file=sys.stderr)
    return 1 if below else 0


def _absolute(path: str) -> str:
    return str(Path(path).expanduser().absolute())


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def _parser() -> _Parser:
    parser = _Parser(prog="dslbench", description="Compare GPU kernel languages.")
    commands = parser.add_subparsers(required=True, title="commands")
    backends = available_backends()

    added_backends, added_operators = _Parser(add_help=False), _Parser(add_help=False)
    paths: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "type": _absolute}
    added_backends.add_argument(
        "--add-backend", metavar="PATH", help="a folder or a Python file of your own", **paths
    )
    added_operators.add_argument(
        "--add-operator", metavar="FILE", help="a Python file with a dslbench.Operator", **paths
    )
    added = [added_backends, added_operators]

    narrowing = _Parser(add_help=False)
    add = narrowing.add_argument
    add("--ops", nargs="+", metavar="OP", help="default: all, and for sweep the norm family")
    add("--directions", nargs="+", metavar="DIRECTION", help=f"default: {' '.join(DIRECTIONS)}")
    add("--backends", nargs="+", metavar="BACKEND", help=f"default: {' '.join(backends)}")

    placing = _Parser(add_help=False)
    add = placing.add_argument
    add("--device", help="cpu, cuda or cuda:N (default: the GPU, if there is one)")
    add(
        "--dtype",
        choices=DTYPES,
        help="default: each operator's own; for models, bfloat16 on a GPU and float32 on the CPU",
    )

    watching = _Parser(add_help=False)
    watching.add_argument(
        "--timeout",
        type=seconds,
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help="after which a backend that makes no progress has hung (default: %(default)s)",
    )

    modelling = _Parser(add_help=False, parents=[placing])
    add = modelling.add_argument
    add(
        "--model",
        help="a Hugging Face id, a local folder, random:tiny (the default without a GPU), "
        "random:llama-8b (the default with one) or random:tiny-moe",
    )
    add("--seed", type=count, default=0, help="of random inputs and weights (default: 0)")
    add("--loop", choices=LOOPS, help="that generates (default: decoder, where the model allows)")
    add("--retune", action="store_true", help="search again, whatever is cached or shipped")

    run = commands.add_parser(
        "run",
        parents=[narrowing, *added, modelling, watching],
        help="every experiment, then the report",
    )
    run.set_defaults(command=_run)
    add = run.add_argument
    add("--experiments", nargs="+", metavar="NAME", help=f"default: {' '.join(NAMES)}")
    add("--sizes", nargs="+", metavar="SIZE", help=f"of ops: {', '.join(SIZES)} (default: paper)")
    add("--output-dir", type=Path, default=_RESULTS, help="default: results")
    add("--max-new-tokens", nargs="+", type=positive, metavar="N", help="default: 128 512 2048")
    add("--quick", action="store_true", help="small sizes and 2 new tokens; always so on the CPU")
    add("--rounds", type=several, default=12, metavar="N", help="of timing a call (default: 12)")
    add("--compile-mode", choices=COMPILE_MODES, default="default", help="of torch.compile")
    add("--tuning-budget", type=positive, metavar="N", help="candidates a kernel (default: 8)")
    add("--resume", action="store_true", help="do what the folder's last run has left undone")
    Placement.add_to(run)
    GatherOptions.add_to(run)
    TrainOptions.add_to(run)
    SweepOptions.add_to(run)
    MoeOptions.add_to(run)

    infer = commands.add_parser(
        "infer", parents=[added_backends, modelling], help="generation on one backend"
    )
    infer.set_defaults(command=_infer)
    add = infer.add_argument
    add("--prompts", nargs="+", required=True, metavar="PROMPT")
    add("--backend", default="ninetoothed", help=f"{', '.join(backends)} (default: %(default)s)")
    add("--max-new-tokens", type=positive, default=64, metavar="N", help="default: 64")
    add("--num-warmup-iterations", type=count, default=0, metavar="N", help="default: 0")
    add("--num-profiling-iterations", type=positive, default=1, metavar="N", help="default: 1")

    code = commands.add_parser(
        "code", parents=[narrowing, added_backends], help="the code metrics, as LaTeX"
    )
    code.set_defaults(command=_code)

    check = commands.add_parser(
        "check",
        parents=[narrowing, *added, placing, watching],
        help="the checks alone, with the edge cases",
    )
    check.set_defaults(command=_check, tuning_budget=None, retune=False)

    listing = commands.add_parser("list", parents=added, help="the operators of each backend")
    listing.set_defaults(command=_list)

    report = commands.add_parser("report", help="rebuild tables and figures from a results folder")
    report.set_defaults(command=_report)
    add, page = report.add_argument, Page()
    add("dir", nargs="?", type=Path, metavar="DIR", help="default: results")
    add("--output-dir", type=Path, help="default: DIR")
    add("--ops", nargs="+", default=[], metavar="OP", help="these, in this order")
    add("--backends", nargs="+", default=[], metavar="BACKEND", help="these, in this order")
    renaming: dict[str, Any] = {"nargs": "+", "action": "extend", "type": assignment, "default": []}
    add("--rename", metavar="BACKEND=NAME", help="such as triton=DSL-A", **renaming)
    add("--baseline", default=BASELINE, metavar="BACKEND", help="of speed-ups (default: torch)")
    add(
        "--column-width",
        type=length,
        default=page.column_width,
        metavar="LENGTH",
        help="the paper's, such as 3.3in (default: %(default)spt)",
    )
    add("--columns", type=int, choices=(1, 2), default=page.columns, help="default: 2")

    compare = commands.add_parser("compare", help="the times of two results folders")
    compare.set_defaults(command=_compare)
    add = compare.add_argument
    add("a", type=Path, metavar="A", help="the earlier folder, or its results.json")
    add("b", type=Path, metavar="B", help="the later one")
    add("--output", type=Path, default=Path("comparison.tex"), help="default: comparison.tex")
    add(
        "--fail-below",
        type=above_zero,
        metavar="RATIO",
        help="exit with 1 if a case's speed in B is surely below this share of A's, or it failed",
    )
    return parser
