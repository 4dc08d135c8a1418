from typing import Any, NamedTuple
from ops.shared.machine.internals import Launched as Replay


class DoesNotFitError(RuntimeError):
    """A kernel needs more than the GPU has."""


class Resources(NamedTuple):
    name: str
    warps: int
    registers: int
    spill_bytes: int
    shared_bytes: int


class Toolchain:
    runs_on_cpu = False

    def run(self, call: Any) -> None:
        self.launch(self.compile(call), call, False)
