"""The code metrics, as LaTeX."""

import argparse
from collections.abc import Sequence

from dslbench.errors import UsageError
from dslbench.options import flags
from dslbench.results.store import Results


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_narrowing(parser)
    flags.add_outsiders(parser, operators=False)


def main(options: argparse.Namespace) -> int:
    from dslbench.cases import outside
    from dslbench.experiments.code.sizes import code_sets, code_table
    from dslbench.measure.settings import choose_backends, choose_directions, choose_operators
    from dslbench.report.latex import document
    from dslbench.report.paper import Paper

    outside.bring(options.add_backend, [])
    operators = choose_operators(options.ops)
    directions = choose_directions(options.directions, options.ops)
    usable, unavailable = choose_backends(options.backends)
    paper = Paper(count(operators, directions, usable))
    if not paper.labels:
        raise UsageError("only a DSL has kernels to count; name one in --backends")
    print(document(list(map(code_table, code_sets(paper))), paper.page), end="")
    return 1 if unavailable or any(one.faulty for one in paper.results.records.values()) else 0


def count(operators: Sequence[str], directions: Sequence[str], names: Sequence[str]) -> Results:
    """In this process, since counting runs no kernel."""
    from dslbench.experiments.code.run import jobs_for

    results = Results()
    for job in jobs_for(operators, directions, names):
        job.measure(job.entries)
        results.add(job.entries)
    return results
