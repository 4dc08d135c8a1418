"""What an experiment plans."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic

from dslbench.results.records import AnyRecord


@dataclass(frozen=True, eq=False)
class Job(Generic[AnyRecord]):
    """One case, on all its backends."""

    name: str
    entries: list[AnyRecord]
    """The records, with what identifies each. That is known first, so a crash can be recorded."""
    measure: Callable[[list[AnyRecord]], None]
    """Completes the entries, in the worker."""
    cost: int = 1
    """Its length, against the other jobs of its experiment."""
    least_bytes: int = 0
    """Of the device's memory. A job that cannot fit is not started."""

    @property
    def experiment(self) -> str:
        return self.entries[0].experiment

    @property
    def title(self) -> str:
        return f"{self.experiment} {self.name}"
