"""Which tests run: the fast ones, all of them, or a share of those that are not fast.

A test is fast unless it is marked `thorough` or `slow`. Of the cases of a test that differ only in
their DSL, one is fast, and the others are marked `thorough` here. A `rotate` mark names the
parameters that take turns instead of the DSL, and with `every_case` none do.

Nothing is random, so xdist's workers all agree.
"""

import zlib
from collections import Counter, defaultdict

import pytest

from ops import BASELINE
from tests.needs import backends, parameters, why_it_cannot_run
from tests.support import GPU_ONLY

SHARES = 16


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="run all tests, and not only the fast ones")
    parser.addoption("--emulate", action="store_true", help="run the CUDA C++ backend on the CPU")
    parser.addoption(
        "--share",
        type=int,
        metavar="SEED",
        help=f"run one of {SHARES} shares of the tests that are not fast: SEED modulo {SHARES}",
    )


def pytest_report_header(config):
    if (seed := config.getoption("share")) is not None:
        return f"share {seed % SHARES} of {SHARES}, by the seed {seed}"
    return None


@pytest.hookimpl(tryfirst=True)  # Or -k and -m would change whose turn it is.
def pytest_collection_modifyitems(config, items):
    tests = grouped(items, lambda item: item.nodeid.partition("[")[0])
    for cases in tests:
        if not cases[0].get_closest_marker("every_case"):
            # One that runs only on a GPU takes no turn from the others.
            for own in grouped(
                cases, lambda case: frozenset(GPU_ONLY) & {*backends(case).values()}
            ):
                rotate(own)
    if (seed := config.getoption("share")) is not None:
        # Dealt in turn, so that each share has its part of every test, the costly ones too.
        rest = [case for cases in tests for case in sorted(cases, key=lot) if not is_fast(case)]
        rest.sort(key=lambda case: bool(why_it_cannot_run(case)))
        chosen = set(rest[seed % SHARES :: SHARES])
    elif config.getoption("all") or config.getoption("markexpr"):
        return
    else:
        chosen = set(filter(is_fast, items))
    config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
    items[:] = [item for item in items if item in chosen]


def is_fast(item):
    """A mark that names backends holds only for those."""
    marks = (mark for mark in item.iter_markers() if mark.name in ("slow", "thorough"))
    return all(mark.args and set(mark.args).isdisjoint(backends(item).values()) for mark in marks)


def rotate(cases):
    """Leave one of each group of cases fast: that whose values have met one another least."""
    mark = cases[0].get_closest_marker("rotate")
    met = Counter()

    def fixed(case):
        # PyTorch takes no turn from a DSL, since it runs no kernel of ours and costs little.
        baseline = BASELINE in backends(case).values()
        return baseline, frozenset(values(case, but=mark.args if mark else backends(case)))

    def pairs(case):
        return [(one, other) for one in values(case) for other in values(case)]

    def turn(case):
        return bool(why_it_cannot_run(case)), sum(met[pair] for pair in pairs(case)), lot(case)

    for group in grouped(filter(is_fast, cases), fixed):
        chosen, *others = sorted(group, key=turn)
        met.update(pairs(chosen))
        for case in others:
            case.add_marker("thorough")


def values(case, but=()):
    """By identity, since a list cannot be hashed and a tensor cannot be compared."""
    return [(name, id(value)) for name, value in parameters(case).items() if name not in but]


def lot(case):
    """An order that favours no value of any parameter."""
    return zlib.crc32(case.name.encode())


def grouped(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())
