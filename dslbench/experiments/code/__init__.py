"""`code`: how much code each operator takes, by DSL and tier."""

from typing import Any

from dslbench.experiments import Experiment
from dslbench.results.records import ONCE_PASSED, Model, OfOperator


class Piece(Model):
    """A top-level function or constant."""

    name: str
    source: str
    helper: bool
    """Whether it stands outside the operator's own files."""

    @property
    def module(self) -> str:
        return self.name.rpartition(".")[0]


class Metrics(Model):
    tokens: int
    own_tokens: int
    loc: int
    lloc: int
    sloc: int
    cyclomatic: int
    vocabulary: int
    length: int
    volume: float
    difficulty: float
    maintainability: float


class CodeRecord(OfOperator):
    KEY = ("operator",)

    experiment: str = "code"
    counted: list[Piece] = ONCE_PASSED
    metrics: Metrics = ONCE_PASSED
    radon: dict[str, Any] = ONCE_PASSED

    def columns(self) -> dict[str, Any]:
        return {name.removeprefix("metrics_"): value for name, value in super().columns().items()}


EXPERIMENT = Experiment(CodeRecord, place=1, command="code")
