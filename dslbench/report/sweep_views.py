"""The records of the `sweep` experiment, grouped as the report shows them."""

from dataclasses import dataclass

from dslbench.report.choices import operator_order
from dslbench.report.statistics import Ratio, geometric_mean
from dslbench.report.views import Column, Task, columns_of, compare, compared_of, group, labels
from dslbench.results import Record, Results, split_name
from ops import BASELINE

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Sweep:
    """One operator in one direction and dtype, at each shape."""

    operator: str
    direction: str
    dtype: str
    where: str
    interpreted: bool
    axes: list[str]
    labels: dict[str, str]
    points: dict[Shape, Task]
    baseline: str

    @property
    def name(self) -> str:
        return f"{self.operator}_{self.direction}_{self.dtype}"

    @property
    def setting(self) -> str:
        return f"{self.operator}, {self.direction}, {self.dtype}, {self.where}"

    @property
    def columns(self) -> list[Column]:
        return columns_of(self.points.values(), self.labels)

    @property
    def compared(self) -> list[str]:
        return compared_of(self.labels, self.baseline, self.interpreted)

    def title(self, column: Column) -> str:
        backend, variant = column
        return f"{self.labels[backend]} {variant}" if backend == BASELINE else self.labels[backend]

    def speedup(self, shape: Shape, dsl: str) -> Ratio | None:
        point = self.points[shape]
        return compare(point.of(self.baseline, "tuned"), point.of(dsl, "tuned"))

    def mean_speedup(self, dsl: str) -> Ratio | None:
        """None unless every shape has one: the others alone might flatter."""
        ratios = [ratio for shape in self.points if (ratio := self.speedup(shape, dsl))]
        return geometric_mean(ratios) if len(ratios) == len(self.points) else None


def sweeps(results: Results, baseline: str = BASELINE) -> list[Sweep]:
    def sweep(name: str, dtype: str, records: list[Record]) -> Sweep:
        points: dict[Shape, Task] = {}
        for record in sorted(records, key=lambda record: record["shape"]):
            shape = tuple(record["shape"])
            point = points.setdefault(shape, Task(written(shape), name, False, {}, {}))
            point.records[record["backend"], record["variant"]] = record
        where = results.where, results.interpreted
        axes = records[0]["axes"]
        return Sweep(*split_name(name), dtype, *where, axes, labels(records), points, baseline)

    found = group(sorted(results.of("sweep"), key=operator_order), "operator", "dtype")
    return [sweep(name, dtype, records) for (name, dtype), records in found.items()]


def written(shape: Shape) -> str:
    return "\N{MULTIPLICATION SIGN}".join(map(str, shape))
