"""A mixture-of-experts block and its kernels: against PyTorch, against a loop, and by routing."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pandas as pd

from dslbench.experiments.moe import EVEN, LAYOUTS, PARTS, ROUTINGS, SORTED, MoeRecord
from dslbench.experiments.moe.findings import findings
from dslbench.report import bars, tables
from dslbench.report.boards import Board, Column, Duels
from dslbench.report.chapter import Chapter, Section
from dslbench.report.macros import Macros, ratio_macros, unusual
from dslbench.report.paper import Paper, groups
from dslbench.report.sheets import sheet, time_in
from dslbench.report.statistics import compare
from dslbench.report.tables import RATIO_NOTE, Row, Table, cell, microseconds, slug, under
from dslbench.report.text import Text
from dslbench.results.names import LOOP
from dslbench.results.records import passed
from ops import BASELINE

Point = tuple[str, str, str]
"""A part, a layout and a routing."""
Columns = list[tuple[Text, Row]]
"""Each with its header, and a cell for each point."""

_WAITS = "waits"
_POINT_TITLES = ("Part", "Rows", "Routing")
_PARTS_NOTE = (
    "Forward, dX and dW are the first product's, on sorted rows or with both permutations fused. "
    "Skewed routing puts half the rows on one expert, or in the block one row of each token if "
    "that is fewer."
)
_PYTORCH_NOTE = "Eager and compiled are PyTorch."


class Clock(Board[MoeRecord]):
    """One block at one count of tokens and in one dtype, with its times by one clock."""

    def __init__(self, paper: Paper, frame: pd.DataFrame, elapsed: bool) -> None:
        def clocked(record: MoeRecord) -> MoeRecord:
            if elapsed:
                return record.but(samples=record.elapsed_samples)
            return record.but(status=_WAITS) if passed(record) and not record.samples else record

        frame = frame.assign(record=frame.record.map(clocked))
        super().__init__(paper, frame, "part", "layout", "routing")
        points = itertools.product(PARTS, LAYOUTS, ROUTINGS)
        self.tasks = {point: self.tasks[point] for point in points if point in self.tasks}
        one = self.first
        self.name = f"{slug(one.task)}_{one.tokens}_{one.dtype}"
        self.setting = f"{one.task}, {one.tokens} tokens, {one.dtype}, {self.where}"


class Report(Chapter):
    def __init__(self, paper: Paper) -> None:
        super().__init__(paper)
        found = groups(paper.frame(MoeRecord), "task", "tokens", "dtype", sort=True).values()
        self.runs = [(Clock(paper, same, False), Clock(paper, same, True)) for same in found]
        """Each by device time, and by elapsed time."""

    def sections(self) -> Iterable[Section]:
        charts = (chart for run in self.runs for chart in _charts(*run))
        yield Section("Mixture of experts", self._tables(), bars.drawings(charts, self.style))

    def _tables(self) -> list[Table]:
        return [table for run in self.runs for table in _tables(*run)]

    def findings(self) -> Iterable[Section]:
        clocks = [(_shared_clock(*run), run[1]) for run in self.runs if run[0].compared]
        return findings(self.paper, [(run, run is elapsed) for run, elapsed in clocks])

    def macros(self) -> Macros:
        for run in itertools.starmap(_shared_clock, self.runs):
            setting = f"{run.first.task} {unusual(run.first.dtype, 'bfloat16')}"
            for (part, _, routing), task in run.tasks.items():
                for name in run.compared if part.startswith("block") and routing == EVEN else ():
                    words = f"moe {name} {setting} {part} at {run.first.tokens}"
                    yield from ratio_macros(words, task.ratio(run.baseline, name))

    def files(self) -> Iterable[tuple[str, Any]]:
        case = "Shape", "Tokens", "Dtype", *_POINT_TITLES, "Backend", "Variant", "Status"
        header = *case, "Device time (us)", "Elapsed time (us)"
        yield "moe_data.csv", sheet(self.paper, header, self._rows())
        yield "moe.tex", self._tables()

    def _rows(self) -> Iterator[list[Any]]:
        for device, elapsed in self.runs:
            for point, column in itertools.product(elapsed.tasks, elapsed.columns):
                if one := elapsed.tasks[point].records.get(column):
                    clocks = device.tasks[point].records[column], one
                    times = (time_in(clocked, 1e6, ".3f") for clocked in clocks)
                    yield [one.task, one.tokens, one.dtype, *point, *column, one.status, *times]

    def duels(self) -> Duels:
        for run in itertools.starmap(_shared_clock, self.runs):
            for point, task in run.tasks.items():
                yield from task.duels_by_tier(", ".join([run.name, *words(point)]))


def words(point: Point) -> Point:
    return {"dx": "dX", "dw": "dW"}.get(point[0], point[0].replace("_", " ")), *point[1:]


def _shared_clock(device: Clock, elapsed: Clock) -> Clock:
    """Where PyTorch's grouped product waits for the GPU, only the elapsed time has a baseline."""
    baselines = (task.of(device.baseline) for task in device.tasks.values())
    return elapsed if any(one and one.status == _WAITS for one in baselines) else device


def _charts(device: Clock, elapsed: Clock) -> Iterator[bars.Chart]:
    rows = [", ".join(words(point)) for point in device.tasks]
    yield bars.times_chart(elapsed, "moe", "Mixture of experts", "Elapsed", rows)
    run = _shared_clock(device, elapsed)
    if series := [bars.speedups(run, name) for name in run.compared]:
        chart = bars.speedups_chart(run, "moe", rows, series)
        yield chart if run is device else chart._replace(title=f"{chart.title}, by elapsed time")


def _tables(device: Clock, elapsed: Clock) -> Iterator[Table]:
    if device.interpreted:
        note = f"{_PARTS_NOTE} {tables.INTERPRETER_NOTE}"
        yield _table(elapsed, "times", note, _times(elapsed, elapsed.columns, "Interpreter"))
        return
    note = f"{_PARTS_NOTE} {_PYTORCH_NOTE} A call that waits for the GPU has no device time."
    if device.compared:
        note += f" The speed-up is over {device.side(device.baseline)}. {RATIO_NOTE}"
    columns = _times(device, [column for column in device.columns if column[0] != LOOP], "Device")
    columns += [(("Speed-up", device.labels[n]), device.speedups(n)) for n in device.compared]
    yield _table(device, "device", note, columns)

    note = (
        "The loop over experts waits for the GPU, so every time here is by the wall clock, and "
        f"includes the host's. {_PYTORCH_NOTE} {RATIO_NOTE}"
    )
    columns, title = _times(elapsed, elapsed.columns, "Elapsed"), "Speed-up over the loop"
    dsls = (name for name in elapsed.rivals if name != BASELINE)
    columns += [((title, elapsed.labels[name]), elapsed.speedups(name, LOOP)) for name in dsls]
    yield _table(elapsed, "elapsed", note, columns)
    if elapsed.compared and _shared_clock(device, elapsed) is elapsed:
        note = f"By the wall clock, since {elapsed.side(elapsed.baseline)} waits for the GPU."
        columns = [(("Speed-up", elapsed.labels[n]), elapsed.speedups(n)) for n in elapsed.compared]
        yield _table(elapsed, "speedups", f"{note} {RATIO_NOTE}", columns)

    note = f"What the permutations and skewed routing cost in device time. {RATIO_NOTE}"
    fusing = _costs(device, "Fused ÷ sorted", lambda point: (point[0], SORTED, point[2]))
    skew = _costs(device, "Skewed ÷ even", lambda point: (point[0], point[1], EVEN))
    yield _table(device, "costs", note, fusing + skew)


def _times(run: Clock, columns: list[Column], clock: str) -> Columns:
    headers, tasks = under(f"{clock} time in µs", run.titles(columns)), run.tasks.values()
    cells = ([cell(task.records.get(column), microseconds) for task in tasks] for column in columns)
    return list(zip(headers, cells, strict=True))


def _costs(run: Clock, title: str, base_of: Callable[[Point], Point]) -> Columns:
    def cost(point: Point, name: str) -> Text:
        base = run.tasks.get(base_of(point)) if base_of(point) != point else None
        return compare(run.tasks[point].of(name), base.of(name)) if base else ""

    return [((title, run.labels[n]), [cost(point, n) for point in run.tasks]) for n in run.rivals]


def _table(run: Clock, kind: str, note: str, columns: Columns) -> Table:
    sizes = "hidden size {}, intermediate size {}, {} experts and top-{}".format(*run.first.shape)
    rows = [[*words(p), *(cells[at] for _, cells in columns)] for at, p in enumerate(run.tasks)]
    filled = (row for row in rows if any(one != "" for one in row[3:]))
    sections = [list(same) for _, same in itertools.groupby(filled, lambda row: row[0])]
    caption = f"A mixture of experts with {sizes} ({run.setting}). {note}"
    headers = [*_POINT_TITLES, *(header for header, _ in columns)]
    return Table(f"moe-{kind}-{run.name}", caption, headers, sections, "lll")
