"""`code`: how much code each operator takes, by DSL and tier."""

import re
from typing import Any

from pydantic import Field

from dslbench.experiments import Experiment
from dslbench.results.records import ONCE_PASSED, Model, OfOperator

KERNEL, LAUNCH, RUNTIME = "kernel", "launch", "runtime"
PYTHON = "PythonLexer"
ENTRY_POINTS = ("accepts", "launch")
_ABSENT: Any = None


class UncountableError(NotImplementedError):
    """Some of the code cannot be read, and a count of the rest would be too small."""


class Piece(Model):
    """A top-level definition, in Python or in another language."""

    name: str
    source: str
    helper: bool
    """Whether it stands outside the operator's own files."""
    part: str = LAUNCH
    language: str = PYTHON
    """The class of its lexer. `--rename` would replace a bare "cuda"."""

    @property
    def module(self) -> str:
        return self.name.rpartition(".")[0]

    @property
    def identifier(self) -> str:
        """What other code calls it."""
        return re.split("[.:]", self.name)[-1]


class Metrics(Model):
    """A figure is None if it cannot be had for one of the languages."""

    tokens: int
    own_tokens: int
    loc: int
    lloc: int | None
    sloc: int
    cyclomatic: int | None
    vocabulary: int | None
    length: int | None
    volume: float | None
    difficulty: float | None
    maintainability: float | None
    kernel_tokens: int | None = None
    launch_tokens: int | None = None


class CodeRecord(OfOperator):
    KEY = ("operator",)

    experiment: str = "code"
    counted: list[Piece] = ONCE_PASSED
    metrics: Metrics = ONCE_PASSED
    """Of all that the operator reaches."""
    net: Metrics = _ABSENT
    """Of its kernel and launch, without the runtime. The report derives it for an older file."""
    radon: dict[str, Any] = ONCE_PASSED
    not_counted: list[str] = Field(default=[])
    """The packages and headers that it uses."""
    unranked: str = ""
    """Why its size is not compared, in a word or two. The report adds what the checks found."""

    def columns(self) -> dict[str, Any]:
        return {name.removeprefix("metrics_"): value for name, value in super().columns().items()}


EXPERIMENT = Experiment(CodeRecord, place=1, takes_operators=True, command="code")
