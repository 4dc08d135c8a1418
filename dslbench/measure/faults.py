"""An error in one backend's turn becomes that backend's status."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from dslbench.errors import one_line
from dslbench.measure import blame, devices, rules
from dslbench.measure.accuracy import CheckError
from dslbench.results.names import FAILED, OUT_OF_MEMORY, UNSUPPORTED
from dslbench.results.records import Record

_NO_MEMORY = "can't allocate memory"  # The CPU's allocator raises no type of its own.


def status_of(error: Exception) -> tuple[str, str]:
    """With its reason. A backend declines a call by raising `NotImplementedError`."""
    if isinstance(error, NotImplementedError):
        return UNSUPPORTED, str(error)
    if isinstance(error, CheckError):
        return FAILED, " ".join(str(error).split())
    starved = isinstance(error, MemoryError | torch.OutOfMemoryError) or _NO_MEMORY in str(error)
    return OUT_OF_MEMORY if starved else FAILED, one_line(error)


@contextmanager
def failing_alone(record: Record) -> Iterator[None]:
    """Note an error in `record`, so that the other backends go on, if this process still can."""
    with blame.turn_of(record.planned_key):
        try:
            with rules.kept():
                yield
        except Exception as error:
            if not devices.usable():
                raise
            record.status, record.reason = status_of(error)
