"""`dslbench list`: which backend has which operator, and why a backend is unavailable."""

import ops
from dslbench import backends
from dslbench.cases import all_cases
from ops.shared.binding import parts
from ops.shared.binding.catalog import backward_parts

_KEY = "both: forward and backward kernels; function: a whole function, with its own autograd"


def listing() -> str:
    problems = {name: backends.problem(name) for name in ops.known_backends()}
    usable = [name for name, problem in problems.items() if not problem]
    cases = all_cases().values()
    rows = [["operator", *usable]] + [
        [case.operator, *(_support(name, case.operator) for name in usable)]
        for case in cases
        if not case.candidates
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    lines += ["", _KEY]
    lines += [
        f"{c.operator} has the candidates {', '.join(c.candidates)}" for c in cases if c.candidates
    ]
    lines += [f"{name} is unavailable: {problem}" for name, problem in problems.items() if problem]
    return "\n".join(lines)


def _support(name: str, operator: str) -> str:
    if operator not in ops.get_backend(name).operators:
        return "-"
    if backends.is_function(name, operator):
        return "function"
    package, needed = ops.package_of(name).__name__, backward_parts(operator)
    return "both" if needed and all(parts.find(package, "plain", p) for p in needed) else "forward"
