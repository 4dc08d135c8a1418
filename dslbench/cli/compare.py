"""The times of two results folders."""

import argparse
import sys
from pathlib import Path

from dslbench.errors import UsageError
from dslbench.experiments import chapters, load_results
from dslbench.options.values import above_zero


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("a", type=Path, metavar="A", help="the earlier folder, or its results.json")
    add("b", type=Path, metavar="B", help="the later one")
    add("--output", type=Path, default=Path("comparison.tex"), help="default: comparison.tex")
    gate = "exit with 1 if a case's speed in B is surely below this share of A's, or it failed"
    add("--fail-below", type=above_zero, metavar="RATIO", help=gate)


def main(options: argparse.Namespace) -> int:
    from dslbench.report.comparison import Comparison
    from dslbench.report.comparison_tables import comparison_document, comparison_text

    comparison = Comparison(load_results(options.a), load_results(options.b), chapters())
    try:
        options.output.write_text(comparison_document(comparison), encoding="utf-8")
    except OSError as error:
        raise UsageError(f"cannot write {options.output}: {error.strerror}") from error
    print(comparison_text(comparison))
    below = comparison.below(options.fail_below) if options.fail_below else []
    for name in below:
        print(f"dslbench: below {options.fail_below:g}: {name}", file=sys.stderr)
    return 1 if below else 0
