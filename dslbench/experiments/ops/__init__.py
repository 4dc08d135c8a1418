"""`ops`: each operator on every backend, checked and then timed."""

from dataclasses import dataclass

from pydantic import Field, PositiveFloat

from dslbench.errors import require_known
from dslbench.experiments import Experiment
from dslbench.options.group import Options, option
from dslbench.results.names import MODELS, PAPER, SIZES, with_call
from dslbench.results.records import ON_A_GPU, ONCE_PASSED, Contender, Errors, Model, OfOperator
from ops import TIERS


@dataclass(frozen=True)
class SizeOptions(Options):
    PREFIXED = False

    sizes: tuple[str, ...] = option(
        (PAPER,), ", ".join(SIZES), whole=(PAPER, MODELS), metavar="SIZE"
    )
    models_tiers: tuple[str, ...] = option(
        TIERS, f"at the sizes {MODELS}", whole=("tuned",), choices=TIERS
    )

    def __post_init__(self) -> None:
        require_known("size", self.sizes, SIZES)


class Ceilings(Model):
    bytes_per_second: PositiveFloat
    flops_per_second: PositiveFloat

    def memory_bound(self, moved_bytes: float, flops: float) -> bool:
        """Whether moving the bytes takes longer than the arithmetic."""
        return moved_bytes / self.bytes_per_second > flops / self.flops_per_second


class OperatorRecord(Contender, OfOperator):
    KEY = ("task", "operator", "dtype")

    experiment: str = "ops"
    task: str
    size: str
    call: str = ""
    core: bool
    limits: Errors = ONCE_PASSED
    first_call_seconds: float = ON_A_GPU
    host_seconds: float = ON_A_GPU
    unplanned_host_seconds: float | None = None
    """Through the language's own launcher, for a backend whose calls are planned."""
    kernels: list[str] = Field(default=[])
    flops: int | float = ON_A_GPU
    bytes: int = ON_A_GPU
    ceilings: Ceilings = ON_A_GPU

    @property
    def title(self) -> str:
        """By its set of sizes, which is shorter than its shapes."""
        return self.but(task=with_call(self.size, self.call)).key

    @property
    def name(self) -> str:
        """Of its row."""
        return with_call(self.operator, self.call)


# The profiler stays attached to the process, and slows every later launch.
EXPERIMENT = Experiment(OperatorRecord, SizeOptions, 2, takes_operators=True, leaves_traces=True)
