"""Helion's own search, for the experiment `search`. No kernel reaches it, so it is in no count."""

import contextlib
import copy
import functools
from collections.abc import Iterator
from typing import Any

import helion

from ops.helion import runtime
from ops.toolkit import interpreting

_USUAL_COMPILE_SECONDS = 60


@contextlib.contextmanager
def own_search(seconds: int | None) -> Iterator[None]:
    """Inside, a kernel drops the configuration that it is given, and its first call searches."""
    if interpreting():
        raise NotImplementedError("needs a GPU")
    configured = runtime.make
    vars(runtime)["make"] = lambda *kind, **how: _searching(configured(*kind, **how), seconds)
    try:
        yield
    finally:
        runtime.make = configured


@functools.cache
def _searching(configured: Any, seconds: int | None) -> Any:
    settings = copy.copy(configured.settings)
    settings.force_autotune = True  # Or an earlier winner would hide the search's seconds.
    # Not as the environment has them, which no record shows.
    settings.autotune_effort, settings.autotune_budget_seconds = "full", seconds
    if seconds:  # Nothing is timed until the slowest of its first candidates has compiled.
        settings.autotune_compile_timeout = min(max(seconds // 10, 10), _USUAL_COMPILE_SECONDS)
    return helion.kernel(configured.fn, settings=settings)
