"""`code`: how much code each operator takes, by DSL and tier."""

import builtins
import re
import sys
from typing import Any

from pydantic import Field

from dslbench.experiments import Experiment
from dslbench.experiments.code import syntax
from dslbench.results.records import ONCE_PASSED, Model, OfOperator

KERNEL, LAUNCH, RUNTIME = "kernel", "launch", "runtime"
PYTHON = "PythonLexer"
ENTRY_POINTS = ("accepts", "launch")
_ABSENT: Any = None
_NOBODYS = {*sys.stdlib_module_names, *dir(builtins), "torch", "F", "numpy", "np", "ops"}
_NOBODYS |= {"spaces", "libdevice"}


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

    def nicknames(self) -> set[str]:
        """Its packages, and the modules that it uses but lacks. No import is on record."""
        pieces = self.counted or []
        own = {word for piece in pieces for word in re.split("[./:]", piece.name)}
        sources = (piece.source for piece in pieces if piece.language == PYTHON)
        names = (syntax.dotted(node).split(".") for one in sources for node, _ in syntax.uses(one))
        modules = {name[0] for name in names if name[1:] and not own & {*name[:2]}}
        return {
            name
            for name in modules.union(self.not_counted) - _NOBODYS
            if name.isidentifier() and (name.islower() or len(name) == 1)
        }

    def columns(self) -> dict[str, Any]:
        return {name.removeprefix("metrics_"): value for name, value in super().columns().items()}


EXPERIMENT = Experiment(
    CodeRecord, place=1, takes_operators=True, command="code", seconds_per_record=0.01
)
