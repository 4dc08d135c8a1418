"""The first step of a wait. It has a file of its own, which imports no language."""

import importlib
import time

import ops


def time_the_import(backend: str, operator: str, is_function: bool) -> float:
    started = time.perf_counter()
    package = ops.package_of(backend).__name__
    if not is_function:
        importlib.import_module(f"{package}.kernels.{operator}")
    return time.perf_counter() - started
