"""The command line, and its exit status."""

import argparse
import errno
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from dslbench import commands
from dslbench.errors import UsageError
from dslbench.experiments import NAMES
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
from dslbench.results import DIRECTIONS, DTYPES, LOOPS, SIZES
from ops import BASELINE, available_backends

COMPILE_MODES = ("default", "max-autotune-no-cudagraphs")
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
    except BrokenPipeError:  # Such as `| head`. Python would try stdout again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        print(f"dslbench: error: {error}. {_KEPT}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"dslbench: interrupted. {_KEPT}", file=sys.stderr)
        return 130


def _absolute(path: str) -> str:
    return str(Path(path).expanduser().absolute())


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def _parser() -> _Parser:
    parser = _Parser(prog="dslbench", description="Compare GPU kernel languages.")
    subparsers = parser.add_subparsers(required=True, title="commands")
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

    run = subparsers.add_parser(
        "run",
        parents=[narrowing, *added, modelling, watching],
        help="every experiment, then the report",
    )
    run.set_defaults(command=commands.run)
    add = run.add_argument
    add("--experiments", nargs="+", metavar="NAME", help=f"default: {' '.join(NAMES)}")
    add("--sizes", nargs="+", metavar="SIZE", help=f"of ops: {', '.join(SIZES)} (default: paper)")
    add("--output-dir", type=Path, default=commands.DEFAULT_FOLDER, help="default: results")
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

    infer = subparsers.add_parser(
        "infer", parents=[added_backends, modelling], help="generation on one backend"
    )
    infer.set_defaults(command=commands.infer)
    add = infer.add_argument
    add("--prompts", nargs="+", required=True, metavar="PROMPT")
    add("--backend", default="ninetoothed", help=f"{', '.join(backends)} (default: %(default)s)")
    add("--max-new-tokens", type=positive, default=64, metavar="N", help="default: 64")
    add("--num-warmup-iterations", type=count, default=0, metavar="N", help="default: 0")
    add("--num-profiling-iterations", type=positive, default=1, metavar="N", help="default: 1")

    code = subparsers.add_parser(
        "code", parents=[narrowing, added_backends], help="the code metrics, as LaTeX"
    )
    code.set_defaults(command=commands.code)

    check = subparsers.add_parser(
        "check",
        parents=[narrowing, *added, placing, watching],
        help="the checks alone, with the edge cases",
    )
    check.set_defaults(command=commands.check, tuning_budget=None, retune=False)

    listing = subparsers.add_parser("list", parents=added, help="the operators of each backend")
    listing.set_defaults(command=commands.list_operators)

    report = subparsers.add_parser(
        "report", help="rebuild tables and figures from a results folder"
    )
    report.set_defaults(command=commands.report)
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

    compare = subparsers.add_parser("compare", help="the times of two results folders")
    compare.set_defaults(command=commands.compare)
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
