"""Which backend has which operator, and why a backend is unavailable."""

import argparse

import ops
from dslbench.options import flags

_KEY = "both: forward and backward kernels; function: a whole function, with its own autograd"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_outsiders(parser)


def main(options: argparse.Namespace) -> int:
    from dslbench.cases import catalog, outside
    from dslbench.measure import backends
    from dslbench.report.terminal import aligned

    outside.bring(options.add_backend, options.add_operator)
    problems = {name: backends.problem(name) for name in ops.known_backends()}
    usable = [name for name, problem in problems.items() if not problem]
    cases = catalog.all_cases()
    shared = (operator for operator, case in cases.items() if not case.candidates)
    rows = [[one, *(backends.support(name, one) for name in usable)] for one in shared]
    print(aligned([["operator", *usable], *rows]), "", _KEY, sep="\n")
    for operator, case in cases.items():
        if case.candidates:
            print(f"{operator} has the candidates {', '.join(case.candidates)}")
    for name, problem in problems.items():
        if problem:
            print(f"{name} is unavailable: {problem}")
    return 0
