"""What a test needs of this machine and of its backend."""

import itertools

import ops
from tests.support import DEVICE, GPU_ONLY, lacks


def parameters(item):
    return item.callspec.params if hasattr(item, "callspec") else {}


def backends(item):
    """The parameters that name a backend, with that name. A fixture's comes with its tier."""
    given = {k: value for k, value in parameters(item).items() if k in ("name", "dsl", "backend")}
    names = {k: value[0] if isinstance(value, tuple) else value for k, value in given.items()}
    return {k: name for k, name in names.items() if name in ops.known_backends()}


def needs(item):
    """The operator among a test's parameters, and whatever its `needs` marks name."""
    given = parameters(item)
    call, case = given.get("call"), given.get("case")
    operator = getattr(call, "operator", getattr(case, "name", given.get("operator", "")))
    marked = (need.format(operator) for mark in item.iter_markers("needs") for need in mark.args)
    return [operator, *marked]


def why_it_cannot_run(item):
    if item.get_closest_marker("gpu") and DEVICE != "cuda":
        return "needs a GPU"
    emulated = {"cuda"} if item.config.getoption("emulate", False) else set()
    idle = set(backends(item).values()).intersection(GPU_ONLY) - emulated
    if DEVICE == "cpu" and idle and not item.get_closest_marker("no_launch"):
        return "needs a GPU"
    for name, need in itertools.product(backends(item).values(), needs(item)):
        if lacks(name, need):
            return f"{name} lacks {need}"
    return None
