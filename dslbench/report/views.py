"""The records, grouped as the tables and figures show them."""

import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from dslbench.report.choices import operator_order
from dslbench.report.statistics import Ratio, seconds, time_ratio
from dslbench.results import (
    DECODER,
    DIRECTIONS,
    FORWARD,
    STOCK,
    TRANSFORMERS,
    YARDSTICKS,
    Record,
    Results,
    passed,
    split_name,
)
from ops import BASELINE, TIERS

INTERPRETER_NOTE = "Interpreter times, on the CPU: they say nothing about speed on a GPU."
_VARIANTS = ("plain", "tuned", "eager", "compiled")

Column = tuple[str, str]
"""A backend and its variant."""


def group(records: Iterable[Record], *fields: str) -> dict[tuple[Any, ...], list[Record]]:
    groups = defaultdict(list)
    for record in records:
        groups[tuple(record[field] for field in fields)].append(record)
    return groups


def labels(records: Iterable[Record]) -> dict[str, str]:
    """By backend. Unless chosen otherwise: the DSLs by name, then PyTorch, then the yardsticks."""

    def place(record: Record) -> tuple[Any, ...]:
        name, chosen = record["backend"], record.get("backend_place", math.inf)
        return chosen, name in (STOCK, *YARDSTICKS), name == BASELINE, name

    found = {record["backend"]: record for record in records}
    return {record["backend"]: record["label"] for record in sorted(found.values(), key=place)}


def dsls_of(backends: Iterable[str]) -> list[str]:
    return [backend for backend in backends if backend != BASELINE]


def compared_of(backends: Collection[str], baseline: str, interpreted: bool) -> list[str]:
    """Those that have a speed-up over the baseline. The interpreter's times give none."""
    if baseline not in backends or interpreted:
        return []
    return [backend for backend in backends if backend != baseline]


def baseline_name(labels: dict[str, str], backend: str) -> str:
    """As one side of a ratio, PyTorch is the faster of eager and compiled."""
    return f"best {labels[backend]}" if backend == BASELINE else labels[backend]


def by_direction(records: Iterable[Record]) -> dict[str, list[Record]]:
    """The forward's first."""
    found: dict[str, list[Record]] = {direction: [] for direction in DIRECTIONS}
    for record in records:
        found[split_name(record["operator"])[1]].append(record)
    return {direction: rows for direction, rows in found.items() if rows}


def coverages(rivals: Iterable[Collection[str]]) -> list[list[str]]:
    """The different sets of cases that the rivals have, the largest first.

    A summary over each keeps a partial backend from narrowing that of the others.
    """
    found = {tuple(sorted(cases)) for cases in rivals if cases}
    return [list(cases) for cases in sorted(found, key=lambda cases: (-len(cases), cases))]


def compare(numerator: Record | None, denominator: Record | None) -> Ratio | None:
    if numerator and denominator and passed(numerator) and passed(denominator):
        return time_ratio(numerator, denominator)
    return None


def fastest(variants: Sequence[Record]) -> Record | None:
    """Or else one that did not pass: the others alone might be a weak baseline."""
    return min(variants, key=lambda record: seconds(record) if passed(record) else -1, default=None)


def _copy_beside(record: Record) -> Record | None:
    if not passed(record) or "copy_samples" not in record:
        return None
    return {"status": "ok", "run": record["run"], "samples": record["copy_samples"]}


@dataclass(frozen=True)
class Task:
    name: str
    operator: str
    core: bool
    records: dict[Column, Record]
    yardsticks: dict[str, Record | None]
    """Such as the dense counterpart of a sparse operator."""

    @property
    def best_pytorch(self) -> Record | None:
        return fastest([record for (name, _), record in self.records.items() if name == BASELINE])

    @property
    def copy(self) -> Record | None:
        """The newest copy that was timed beside a memory-bound operator."""
        copies = filter(None, map(_copy_beside, self.records.values()))
        return max(copies, key=lambda copy: copy["run"], default=None)

    def against_copy(self, backend: str) -> Ratio | None:
        record = self.of(backend, "tuned")
        return compare(_copy_beside(record), record) if record else None

    def of(self, backend: str, tier: str) -> Record | None:
        return self.best_pytorch if backend == BASELINE else self.records.get((backend, tier))


def columns_of(tasks: Iterable[Task], backends: Iterable[str]) -> list[Column]:
    found = {column for task in tasks for column in task.records}
    return [column for column in itertools.product(backends, _VARIANTS) if column in found]


@dataclass(frozen=True)
class Suite:
    """The operators' results in one direction, at one size and in one dtype."""

    direction: str
    size: str
    dtype: str
    where: str
    interpreted: bool
    labels: dict[str, str]
    tasks: list[Task]
    baseline: str

    @property
    def compared(self) -> list[str]:
        return compared_of(self.labels, self.baseline, self.interpreted)

    def compared_in(self, tier: str) -> list[str]:
        return [name for name in self.compared if self.takes_part(name, tier)]

    def takes_part(self, backend: str, tier: str) -> bool:
        return backend == BASELINE or (backend, tier) in self.columns

    @property
    def tiers(self) -> list[str]:
        return [tier for tier in reversed(TIERS) if any(tier in column for column in self.columns)]

    @property
    def dsls(self) -> list[str]:
        return dsls_of(self.labels)

    @property
    def columns(self) -> list[Column]:
        return columns_of(self.tasks, self.labels)

    @property
    def name(self) -> str:
        return f"{self.dtype}_{self.size}" + f"_{self.direction}" * (self.direction != FORWARD)

    @property
    def setting(self) -> str:
        direction = f"{self.direction}, " * (self.direction != FORWARD)
        return f"{direction}{self.dtype}, {self.size} sizes, {self.where}"


def suites(results: Results, baseline: str = BASELINE) -> list[Suite]:
    def task(records: list[Record]) -> Task:
        first = records[0]
        columns = {
            (r["backend"], r["variant"]): r for r in records if r["backend"] not in YARDSTICKS
        }
        beside = {
            name: fastest([r for r in records if r["backend"] == name]) for name in YARDSTICKS
        }
        return Task(first["task"], first["operator"], first["core"], columns, beside)

    found, where = [], (results.where, results.interpreted)
    for direction, directed in by_direction(results.of("ops")).items():
        for (size, dtype), records in sorted(group(directed, "size", "dtype").items()):
            tasks = list(map(task, group(sorted(records, key=operator_order), "task").values()))
            names = labels(record for record in records if record["backend"] not in YARDSTICKS)
            found.append(Suite(direction, size, dtype, *where, names, tasks, baseline))
    return sorted(found, key=lambda suite: not any(task.core for task in suite.tasks))


@dataclass(frozen=True)
class ModelRun:
    """One model's generation results in one dtype and loop, and the stock model's beside them."""

    model: str
    dtype: str
    loop: str
    where: str
    interpreted: bool
    records: dict[tuple[str, int], Record]

    @property
    def name(self) -> str:
        return f"{self.model}-{self.dtype}-{self.loop}"

    @property
    def lengths(self) -> list[int]:
        return sorted({length for _, length in self.records})

    @property
    def labels(self) -> dict[str, str]:
        """A backend that does not run the whole model never goes by its bare name."""
        return {
            backend: f"{label} (partial)" if self.partial(backend) else label
            for backend, label in labels(self.records.values()).items()
        }

    @property
    def setting(self) -> str:
        random = any(record["random_weights"] for record in self.records.values())
        model = f"{self.model} with random weights" if random else self.model
        loop = "the decode loop" if self.loop == DECODER else "transformers' loop"
        return f"{model}, {self.dtype}, {loop}, {self.where}"

    def checked(self, backend: str) -> Record | None:
        """The backend's newest record that passed."""
        records = [r for (name, _), r in self.records.items() if name == backend and passed(r)]
        return max(records, key=lambda record: record["run"], default=None)

    def partial(self, backend: str) -> bool:
        coverage = (self.checked(backend) or {}).get("coverage")
        return coverage is not None and not coverage["complete"]


def model_runs(results: Results) -> list[ModelRun]:
    runs = []
    for (model, dtype), records in group(results.of("generate"), "model", "dtype").items():
        records.sort(key=lambda record: record["run"])
        stock = [record for record in records if record["backend"] == STOCK]
        others = [{"loop": TRANSFORMERS} | r for r in records if r["backend"] != STOCK]
        for (loop,), rows in sorted(group(others, "loop").items()) or [((TRANSFORMERS,), [])]:
            by_row = {(r["backend"], r["max_new_tokens"]): r for r in (*rows, *stock)}
            runs.append(ModelRun(model, dtype, loop, results.where, results.interpreted, by_row))
    return runs


def memory_overhead(record: Record) -> float:
    return record["peak_bytes"] / (record["weight_bytes"] + record["cache_bytes"]) - 1


def tokens_per_second(record: Record) -> float:
    return record["num_output_tokens"] / seconds(record)
