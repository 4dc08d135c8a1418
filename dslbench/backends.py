"""What the harness asks of a backend: whether it loads, and where it takes part."""

import contextlib
import sys
from collections.abc import Iterable

import ops
from dslbench.errors import one_line
from dslbench.results import STOCK, YARDSTICKS
from ops.shared import discovery


def problem(name: str) -> str | None:
    """Why the backend cannot be used, if it cannot."""
    if name in (STOCK, *YARDSTICKS):
        return "the results keep its name for another use"
    if reason := discovery.unmet(discovery.homes()[name]):
        return reason
    try:
        with contextlib.redirect_stdout(sys.stderr):
            operators = ops.get_backend(name).operators
    except (Exception, SystemExit) as error:
        return f"it fails to import: {one_line(error)}"
    return None if operators else "no function or file in kernels/ has the name of an operator"


def timed_only(name: str) -> bool:
    """Such a backend wraps a library. It stands beside the operators that it has, and no more."""
    return bool(getattr(ops.package_of(name), "TIMED_ONLY", False))


def compared(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(name for name in names if not timed_only(name))


def tiers(name: str) -> tuple[str, ...]:
    """Functions come in no tiers, and stand with the tuned kernels."""
    from ops.shared.binding import parts  # It imports torch, which the command line does without.

    return ops.TIERS if parts.files(f"{ops.package_of(name).__name__}.kernels") else ("tuned",)


def is_function(name: str, operator: str) -> bool:
    """Whether the backend has the whole operator, and not just its launch."""
    return callable(getattr(ops.package_of(name), operator, None))
