"""The records of the `moe` experiment, grouped as the report shows them."""

from dataclasses import dataclass
from typing import NamedTuple

from dslbench.report.latex import slug
from dslbench.report.statistics import Ratio
from dslbench.report.views import Column, Task, columns_of, compare, compared_of, group, labels
from dslbench.results import LAYOUTS, LOOP, MOE_PARTS, ROUTINGS, Record, Results, passed
from ops import BASELINE

_PART_TITLES = ("forward", "dX", "dW", "block forward", "block backward")


class Point(NamedTuple):
    part: str
    layout: str
    routing: str

    @property
    def words(self) -> tuple[str, str, str]:
        return _PART_TITLES[MOE_PARTS.index(self.part)], self.layout, self.routing


@dataclass(frozen=True)
class MoeRun:
    """One block, at one count of tokens and in one dtype."""

    block: str
    tokens: int
    dtype: str
    shape: list[int]
    where: str
    interpreted: bool
    labels: dict[str, str]
    device: dict[Point, Task]
    elapsed: dict[Point, Task]
    baseline: str

    @property
    def name(self) -> str:
        return f"{slug(self.block)}_{self.tokens}_{self.dtype}"

    @property
    def setting(self) -> str:
        return f"{self.block}, {self.tokens} tokens, {self.dtype}, {self.where}"

    @property
    def columns(self) -> list[Column]:
        return columns_of(self.elapsed.values(), self.labels)

    @property
    def backends(self) -> list[str]:
        return [backend for backend in self.labels if backend != LOOP]

    @property
    def compared(self) -> list[str]:
        return compared_of(self.backends, self.baseline, self.interpreted)

    def speedup(self, point: Point, backend: str) -> Ratio | None:
        task = self.device[point]
        return compare(task.of(self.baseline, "tuned"), task.of(backend, "tuned"))

    def over_loop(self, point: Point, backend: str) -> Ratio | None:
        task = self.elapsed[point]
        return compare(task.of(LOOP, "eager"), task.of(backend, "tuned"))

    def cost(self, point: Point, base: Point, backend: str) -> Ratio | None:
        """The device time at one point over that at another."""
        tasks = map(self.device.get, (point, base))
        return compare(*(task.of(backend, "tuned") if task else None for task in tasks))


def moe_runs(results: Results, baseline: str = BASELINE) -> list[MoeRun]:
    def run(block: str, tokens: int, dtype: str, records: list[Record]) -> MoeRun:
        clocks = _by_point(records, "samples"), _by_point(records, "elapsed_samples")
        where = results.where, results.interpreted
        case = block, tokens, dtype, records[0]["shape"]
        return MoeRun(*case, *where, labels(records), *clocks, baseline)

    found = group(results.of("moe"), "task", "tokens", "dtype")
    return [run(block, n, dtype, records) for (block, n, dtype), records in sorted(found.items())]


def _by_point(records: list[Record], clock: str) -> dict[Point, Task]:
    def timed(record: Record) -> Record:
        if clock in record:
            return record | {"samples": record[clock]}
        return record | {"status": "waits"} if passed(record) else record

    found = group(records, *Point._fields)
    points = (Point(p, lay, r) for p in MOE_PARTS for lay in LAYOUTS for r in ROUTINGS)
    return {
        point: Task(
            ", ".join(point.words),
            point.part,
            False,
            {(record["backend"], record["variant"]): timed(record) for record in found[point]},
            {},
        )
        for point in points
        if point in found
    }
