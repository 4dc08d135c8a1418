"""What each command does. It imports what it needs, so that `report` runs without torch."""

import argparse
import json
import os
import sys
from pathlib import Path

from dslbench.errors import UsageError
from dslbench.folder import claimed
from dslbench.placement import Placement
from dslbench.report.fitting import Page
from dslbench.results import FILE_NAME, Results

DEFAULT_FOLDER = Path("results")
_PUBLISHED = Path(__file__).parents[1] / "docs/h100"


def run(options: argparse.Namespace) -> int:
    from dslbench import runner
    from dslbench.settings import run_settings

    where = Placement.chosen(options), options.output_dir
    return 0 if runner.run(run_settings(options), *where, options.arguments, options.resume) else 1


def infer(options: argparse.Namespace) -> int:
    from dslbench.llm.infer import infer as generate

    print(json.dumps(generate(options), indent=2))
    return 0


def code(options: argparse.Namespace) -> int:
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


def check(options: argparse.Namespace) -> int:
    from dslbench import devices
    from dslbench.settings import choose_scope
    from dslbench.verifying import verify

    scope = choose_scope(options, devices.choose(options.device))
    return 0 if verify(scope, options.timeout) else 1


def list_operators(options: argparse.Namespace) -> int:
    from dslbench import outside
    from dslbench.listing import listing

    outside.bring(options.add_backend, options.add_operator)
    print(listing())
    return 0


def report(options: argparse.Namespace) -> int:
    from dslbench.report.choices import Choices
    from dslbench.report.writing import write_report

    source = options.dir or DEFAULT_FOLDER
    folder = source.parent if source.is_file() else source
    if not (options.dir or (source / FILE_NAME).exists()) and _PUBLISHED.exists():
        source, folder = _PUBLISHED, DEFAULT_FOLDER / _PUBLISHED.name
        print(
            f"{DEFAULT_FOLDER} holds no run, so this is the published H100 report", file=sys.stderr
        )
    results, folder = Results.load(source), options.output_dir or folder
    page = Page(options.column_width, options.columns)
    choices = Choices(options.ops, options.backends, dict(options.rename), options.baseline, page)
    with claimed(folder):
        print(write_report(results, folder, choices, os.cpu_count() or 1), end="")
    print(f"The report is in {folder}", file=sys.stderr)
    return 0


def compare(options: argparse.Namespace) -> int:
    from dslbench.report.comparing import Comparison
    from dslbench.report.comparison_tables import comparison_document, comparison_text

    comparison = Comparison(Results.load(options.a), Results.load(options.b))
    try:
        options.output.write_text(comparison_document(comparison), encoding="utf-8")
    except OSError as error:
        raise UsageError(f"cannot write {options.output}: {error.strerror}") from error
    print(comparison_text(comparison))
    below = comparison.below(options.fail_below) if options.fail_below else []
    for name in below:
        print(f"dslbench: below {options.fail_below:g}: {name}", file=sys.stderr)
    return 1 if below else 0
