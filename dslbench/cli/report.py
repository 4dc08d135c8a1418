"""Rebuild the tables and figures from a results folder."""

import argparse
import sys
from pathlib import Path

from dslbench.experiments import chapters, load_results
from dslbench.options.flags import DEFAULT_FOLDER, add_renaming
from dslbench.options.values import length
from dslbench.report.choices import Choices
from dslbench.report.fitting import Page
from dslbench.results.folder import claimed
from dslbench.results.store import FILE_NAME
from ops import BASELINE

_PUBLISHED = Path(__file__).parents[2] / "docs/h100"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, page = parser.add_argument, Page()
    add("dir", nargs="?", type=Path, metavar="DIR", help="default: results")
    add("--output-dir", type=Path, help="default: DIR")
    add("--ops", nargs="+", default=[], metavar="OP", help="these, in this order")
    add("--backends", nargs="+", default=[], metavar="BACKEND", help="these, in this order")
    add_renaming(parser)
    add("--baseline", default=BASELINE, metavar="BACKEND", help="of speed-ups (default: torch)")
    width = "the paper's, such as 3.3in (default: %(default)spt)"
    add("--column-width", type=length, default=page.column_width, metavar="LENGTH", help=width)
    add("--columns", type=int, choices=(1, 2), default=page.columns, help="default: 2")


def main(options: argparse.Namespace) -> int:
    from dslbench.measure.processes import cores
    from dslbench.report.paper import Paper
    from dslbench.report.writer import write_report

    source = options.dir or DEFAULT_FOLDER
    folder = source.parent if source.is_file() else source
    if not (options.dir or (source / FILE_NAME).exists()) and _PUBLISHED.exists():
        print(f"{source} holds no run, so this is the published H100 report", file=sys.stderr)
        source, folder = _PUBLISHED, DEFAULT_FOLDER / _PUBLISHED.name
    results, folder = load_results(source), options.output_dir or folder
    page = Page(options.column_width, options.columns)
    choices = Choices(options.ops, options.backends, dict(options.rename), options.baseline, page)
    with claimed(folder):
        written = write_report(Paper(results, choices), chapters(), folder, cores())
    print(written.tables, end="", flush=True)
    print(f"{written.ending}\nThe report is in {folder}", file=sys.stderr)
    return 0 if written.whole else 1
