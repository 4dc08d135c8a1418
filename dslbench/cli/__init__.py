"""The command line, and its exit status.

A command imports torch and pandas only once it runs, so that `report` does without the one, and a
worker without the other.
"""

import argparse
import errno
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from dslbench.cli import bundle, check, compare, listing, report, run
from dslbench.errors import UsageError
from dslbench.experiments import all_experiments

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_KEPT = "What a run has saved is whole, and --resume goes on from there."


def main(argv: Sequence[str] | None = None) -> int:
    """Return the exit status: 0 all well, 1 a case failed, 2 a wrong call."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        options = parse(sys.argv[1:] if argv is None else argv)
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


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    """A command's module has `add_arguments` and `main`, and its first line is its help."""
    parser = _Parser(prog="dslbench", description="Compare GPU kernel languages.")
    subparsers = parser.add_subparsers(required=True, title="commands")
    commands = {"run": run, "check": check, "list": listing, "report": report, "compare": compare}
    commands["bundle"] = bundle
    commands |= {e.command: e.module("command") for e in all_experiments().values() if e.command}
    for name, module in commands.items():
        command = subparsers.add_parser(name, help=(module.__doc__ or "").partition("\n")[0])
        command.set_defaults(command=module.main)
        module.add_arguments(command)
    return parser.parse_args(arguments, argparse.Namespace(arguments=arguments))
