"""What the harness asks of a backend: whether it loads, and where it takes part."""

import contextlib
import functools
import sys
from collections.abc import Iterable

import ops
from dslbench.errors import one_line
from dslbench.measure import rules
from dslbench.measure.accuracy import CheckError
from dslbench.results.names import RESERVED
from dslbench.results.records import AnyRecord
from ops.shared import discovery
from ops.shared.binding import parts
from ops.shared.binding.catalog import backward_parts
from ops.shared.machine.toolchain import NEEDS_A_GPU, Toolchain, lacks_its_gpu, toolchain_of


def problem(name: str) -> str | None:
    """Why the backend cannot be used, if it cannot."""
    if name in RESERVED:
        return "the results keep its name for another use"
    return discovery.unmet(home := discovery.homes()[name]) or _import_problem(name, home)


@functools.cache  # A second import would not show what the first one did.
def _import_problem(name: str, home: discovery.Home) -> str | None:
    try:
        with contextlib.redirect_stdout(sys.stderr), rules.kept(importing=f"the {name} backend"):
            operators = ops.get_backend(name).operators
    except CheckError as error:
        return str(error)
    except (Exception, SystemExit) as error:
        return f"it fails to import: {one_line(error)}"
    return None if operators else "no function or file in kernels/ has the name of an operator"


def timed_only(name: str) -> bool:
    """Such a backend wraps a library. It stands beside the operators that it has, and no more."""
    return bool(getattr(ops.package_of(name), "TIMED_ONLY", False))


def toolchain(name: str) -> Toolchain:
    return toolchain_of(ops.package_of(name).__name__)


def idle(name: str) -> str | None:
    """The reason, if this process can run nothing of the backend."""
    return NEEDS_A_GPU if lacks_its_gpu(toolchain(name)) else None


def compared(names: Iterable[str]) -> list[str]:
    return [name for name in names if not timed_only(name)]


def dsls(names: Iterable[str]) -> list[str]:
    return [name for name in compared(names) if name != ops.BASELINE]


def tiers(name: str) -> tuple[str, ...]:
    """Functions come in no tiers, and stand with the tuned kernels."""
    return ops.TIERS if parts.files(f"{ops.package_of(name).__name__}.kernels") else ("tuned",)


def is_function(name: str, operator: str) -> bool:
    """Whether the backend has the whole operator, and not just its launch."""
    return callable(getattr(ops.package_of(name), operator, None))


def support(name: str, operator: str) -> str:
    """In a word, how much of the operator the backend has."""
    if lacking(name, [operator]):
        return "-"
    if is_function(name, operator):
        return "function"
    package, needed = ops.package_of(name).__name__, backward_parts(operator)
    return "both" if needed and all(parts.find(package, "plain", p) for p in needed) else "forward"


def lacking(name: str, operators: Iterable[str]) -> str | None:
    """The reason, if the backend lacks any of `operators`."""
    missing = [one for one in operators if one not in ops.get_backend(name).operators]
    return f"{name} has no {' or '.join(missing)}" if missing else None


def require(name: str, operators: Iterable[str], tier: str = "tuned") -> ops.Backend:
    """The backend. Inside `failing_alone`, one that cannot run `operators` is unsupported."""
    if reason := lacking(name, operators) or idle(name):
        raise NotImplementedError(reason)
    return ops.get_backend(name, tier)


def by_tier(case: AnyRecord, names: Iterable[str]) -> list[AnyRecord]:
    """A record of `case` for each tier of each DSL."""
    return [entry(case, name, tier) for name in dsls(names) for tier in tiers(name)]


def is_planned(name: str) -> bool:
    return name in ops.known_backends() and parts.allows_plans(ops.package_of(name))


def entry(case: AnyRecord, name: str, variant: str = "") -> AnyRecord:
    """A backend's record of `case`. What is no backend, such as a candidate, goes by its name."""
    usable = name in ops.known_backends() and not problem(name)
    label = ops.get_backend(name).label if usable else RESERVED.get(name, name)
    return case.but(backend=name, label=label, **{"variant": variant} if variant else {})
