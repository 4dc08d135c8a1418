"""What an experiment plans."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple

from dslbench.results.records import AnyRecord


class Rehearsal(NamedTuple):
    """What compiles for a job's entries, beside the trials, and again where the job will run."""

    compile: Callable[[list[Any]], None]
    most_bytes: int
    """Of the device's memory."""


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
    operators: Sequence[str] = ()
    """Those that it times. A backend whose trials of one fail takes no part."""
    rehearsal: Rehearsal | None = None
    needs_a_fresh_process: bool = False
    """On a GPU, where the job before it may have left the profiler attached, or memory taken."""
    needs_no_device: bool = False
    """Such a job times nothing, and may run beside the trials."""

    @property
    def experiment(self) -> str:
        return self.entries[0].experiment

    @property
    def title(self) -> str:
        return f"{self.experiment} {self.name}"
