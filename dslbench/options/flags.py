"""The flags that several commands take."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from dslbench.options.values import assignment, count, seconds
from dslbench.results.names import DIRECTIONS, DTYPES
from ops import installed_backends

DEFAULT_FOLDER = Path("results")
DEFAULT_TIMEOUT = 1800


def add_narrowing(parser: ArgumentParser) -> None:
    add, backends = parser.add_argument, " ".join(installed_backends())
    add("--ops", nargs="+", metavar="OP", help="default: all, or an experiment's own few")
    add("--directions", nargs="+", metavar="DIRECTION", help=f"default: {' '.join(DIRECTIONS)}")
    add("--backends", nargs="+", metavar="BACKEND", help=f"default: {backends}")


def add_outsiders(parser: ArgumentParser, operators: bool = True) -> None:
    add = parser.add_argument
    paths: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "type": _absolute}
    add("--add-backend", metavar="PATH", help="a folder or a Python file of your own", **paths)
    if operators:
        add("--add-operator", metavar="FILE", help="a Python file of dslbench.Operators", **paths)


def add_device(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--device", help="cpu, cuda or cuda:N (default: the GPU, if there is one)")
    dtype = "default: each operator's own; for models, bfloat16 on a GPU and float32 on the CPU"
    add("--dtype", choices=DTYPES, help=dtype)


def add_timeout(parser: ArgumentParser) -> None:
    hung = "after which a backend that makes no progress has hung (default: %(default)s)"
    add = parser.add_argument
    add("--timeout", type=seconds, default=DEFAULT_TIMEOUT, metavar="SECONDS", help=hung)


def add_repeatability(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--seed", type=count, default=0, help="of random inputs and weights (default: 0)")
    add("--retune", action="store_true", help="search again, whatever is cached or shipped")


def add_renaming(parser: ArgumentParser) -> None:
    pairs: dict[str, Any] = {"nargs": "+", "action": "extend", "type": assignment, "default": []}
    blind = "for blind review, such as triton=DSL-A"
    parser.add_argument("--rename", metavar="BACKEND=NAME", help=blind, **pairs)


def _absolute(path: str) -> str:
    return str(Path(path).expanduser().absolute())
