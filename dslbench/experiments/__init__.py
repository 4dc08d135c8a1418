"""The experiments. Each module has `plan(settings)`, which lists its jobs, and `LEAVES_TRACES`,
which says whether the next experiment needs a fresh process for fair times.
"""

import importlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import ModuleType

import ops
from dslbench import backends
from dslbench.errors import one_line
from dslbench.results import DENSE, FAILED, FLASH, LOOP, OUT_OF_MEMORY, STOCK, Record

COMPILE = "compile"
_MODULES = {
    "code": "code",
    "ops": "operators",
    "generate": "generation",
    "gather": "gather",
    "train": "training",
    "sweep": "sweep",
    "moe": "moe",
    COMPILE: "compiling",
}
NAMES = tuple(_MODULES)
_NO_MEMORY = "can't allocate memory"
_LABELS = {DENSE: "Dense", FLASH: "FlashAttention-2", LOOP: "Loop", STOCK: "Stock model"}


@dataclass(frozen=True, eq=False)
class Job:
    """One case, on all its backends."""

    name: str
    entries: list[Record]
    """What identifies each record. It is known beforehand, so that a crash can be recorded."""
    measure: Callable[[list[Record]], list[Record]]
    """Completes the entries, in the worker."""
    cost: int = 1
    least_bytes: int = 0
    """Of the device's memory. A job that cannot fit is not started."""

    @property
    def experiment(self) -> str:
        return self.entries[0]["experiment"]

    @property
    def title(self) -> str:
        return f"{self.experiment} {self.name}"


def load(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{_MODULES[name]}")


def failure(error: Exception) -> Record:
    import torch  # The command line lists the experiments without it.

    # The CPU's allocator raises no type of its own.
    starved = isinstance(error, MemoryError | torch.OutOfMemoryError) or _NO_MEMORY in str(error)
    return {"status": OUT_OF_MEMORY if starved else FAILED, "reason": one_line(error)}


def unsupported(reason: str) -> Record:
    return {"status": "unsupported", "reason": reason}


def outcome_of(error: Exception) -> Record:
    """A backend declines a call by raising `NotImplementedError`."""
    return unsupported(str(error)) if isinstance(error, NotImplementedError) else failure(error)


def lacking(backend: str, operators: Iterable[str]) -> Record | None:
    """What to record if `backend` lacks any of `operators`."""
    missing = [name for name in operators if name not in ops.get_backend(backend).operators]
    return unsupported(f"{backend} has no {' or '.join(missing)}") if missing else None


def labelled(name: str) -> Record:
    """Whatever is no backend, such as a user's candidate, goes by its name."""
    usable = name in ops.known_backends() and not backends.problem(name)
    return {
        "backend": name,
        "label": ops.get_backend(name).label if usable else _LABELS.get(name, name),
    }
