"""The records of the `gather` and `train` experiments, grouped as the report shows them."""

import statistics
from dataclasses import dataclass
from typing import Any

from dslbench.report.statistics import Ratio
from dslbench.report.views import compare, fastest, group, labels
from dslbench.results import DENSE, Record, Results, passed


@dataclass(frozen=True)
class GatherRun:
    """One MLP in one dtype, at each number of active neurons."""

    name: str
    setting: str
    neurons: int
    interpreted: bool
    labels: dict[str, str]
    variants: dict[tuple[Any, ...], list[Record]]
    """By the number of active neurons and the backend."""

    @property
    def counts(self) -> list[int]:
        return sorted({active for active, _ in self.variants})

    @property
    def selective(self) -> list[str]:
        return [backend for backend in self.labels if backend != DENSE]

    def of(self, active: int, backend: str) -> Record | None:
        return fastest(self.variants.get((active, backend), []))

    def speedup(self, active: int, backend: str) -> Ratio | None:
        return compare(self.of(active, DENSE), self.of(active, backend))


def gather_runs(results: Results) -> list[GatherRun]:
    found = group(results.of("gather"), "batch", "features", "neurons", "dtype")
    return [
        GatherRun(
            f"{batch}x{features}x{neurons}_{dtype}",
            f"batch {batch}, {features} features, {neurons} neurons, {dtype}, {results.where}",
            neurons,
            results.interpreted,
            labels(records),
            group(records, "active", "backend"),
        )
        for (batch, features, neurons, dtype), records in found.items()
    ]


@dataclass(frozen=True)
class TrainingRun:
    """One recipe in one dtype, at each width and seed."""

    name: str
    setting: str
    recipe: dict[str, Any]
    interpreted: bool
    labels: dict[str, str]
    seeds: dict[tuple[Any, ...], list[Record]]
    """By `d_model` and the backend, from the lowest seed up."""

    @property
    def widths(self) -> list[int]:
        return sorted({width for width, _ in self.seeds})

    def first(self, width: int, backend: str) -> Record | None:
        """The record of the lowest seed, or any that did not pass."""
        return min(self.seeds.get((width, backend), []), key=passed, default=None)

    def speedup(self, width: int, backend: str) -> Ratio | None:
        return compare(self.first(width, DENSE), self.first(width, backend))


def training_runs(results: Results) -> list[TrainingRun]:
    def run(task: str, dtype: str, records: list[Record]) -> TrainingRun:
        recipe = records[0]["recipe"]
        sparse = "all linear layers" if recipe["sparse_layers"] == "all" else "the down projections"
        setting = (
            f"{recipe['text']}; {sparse} sparse{' with sparse dX' if recipe['sparse_dx'] else ''}; "
            f"{dtype}, {results.where}"
        )
        seeds = group(sorted(records, key=lambda record: record["seed"]), "d_model", "backend")
        name = f"{task}_{dtype}"
        return TrainingRun(name, setting, recipe, results.interpreted, labels(records), seeds)

    found = group(results.of("train"), "task", "dtype")
    return [run(task, dtype, records) for (task, dtype), records in found.items()]


def final_losses(record: Record) -> tuple[float, float]:
    """The mean training loss of the last tenth of the steps, and the last validation loss."""
    losses = record["training_loss"]
    return statistics.mean(losses[-max(len(losses) // 10, 1) :]), record["validation_loss"][-1]
