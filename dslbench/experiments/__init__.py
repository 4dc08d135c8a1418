"""The experiments: each folder here is one, and its `__init__.py` declares it as `EXPERIMENT`.

Its `run.py` has `plan(settings, options)`, which lists its jobs. If some kernels' winners are to be
shipped for its sizes, it also has `calls_to_tune(backend)`. Its `report.py` has `Report`, a
`Chapter`, and imports no torch.
"""

import functools
import importlib
import pkgutil
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from dslbench.options.group import Options
from dslbench.results.records import Record
from dslbench.results.store import Results

if TYPE_CHECKING:
    from dslbench.report.chapter import Chapters


@dataclass(frozen=True)
class Experiment:
    record: type[Record]
    options: type[Options] = Options
    place: int = 100
    """In the order of a run, and of the report."""
    takes_operators: bool = False
    """Whether it runs by default on a user's own operators."""
    leaves_traces: bool = False
    """Whether the next experiment on a GPU needs a fresh process for fair times."""
    compiles: bool = False
    """Whether it compiles for a GPU where there is none, and so needs no interpreter."""
    command: str = ""
    """The name of a command of its own, which its `command.py` is."""
    by_default: bool = True
    """Whether it runs when no experiment is named."""
    seconds_per_record: float = 0.25
    """Roughly, on an H100 in a run of all experiments, for the estimate of the time left."""

    @property
    def name(self) -> str:
        return self.record.model_fields["experiment"].default

    @property
    def run(self) -> ModuleType:
        return self.module("run")

    def module(self, name: str) -> ModuleType:
        return importlib.import_module(f"{__name__}.{self.name}.{name}")


@functools.cache
def all_experiments() -> dict[str, Experiment]:
    folders = pkgutil.iter_modules(__path__, f"{__name__}.")
    found = [importlib.import_module(folder.name).EXPERIMENT for folder in folders]
    return {one.name: one for one in sorted(found, key=lambda one: one.place)}


def default_experiments() -> dict[str, Experiment]:
    return {name: one for name, one in all_experiments().items() if one.by_default}


def load_results(path: Path) -> Results:
    return Results.load(path, {name: one.record for name, one in all_experiments().items()})


def chapters() -> "Chapters":
    return [experiment.module("report").Report for experiment in all_experiments().values()]
