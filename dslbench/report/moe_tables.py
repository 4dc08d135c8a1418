"""A mixture-of-experts block and its kernels: against PyTorch, against a loop, and by routing."""

import itertools
from collections.abc import Callable, Iterator, Sequence

from dslbench.report.latex import RATIO_NOTE, Table, cell, escape, microseconds, ratio_cell
from dslbench.report.moe_views import MoeRun, Point
from dslbench.report.statistics import Ratio
from dslbench.report.views import INTERPRETER_NOTE, Column, Task, baseline_name, dsls_of
from dslbench.results import EVEN, FUSED, LOOP, SKEWED, SORTED
from ops import BASELINE

POINT_TITLES = ("Part", "Rows", "Routing")
_PARTS_NOTE = (
    "Forward, dX and dW are the first product's, on sorted rows or with both permutations fused. "
    "Skewed routing puts half the rows on one expert, or in the block one row of each token if "
    "that is fewer."
)
_PYTORCH_NOTE = "Eager and compiled are PyTorch."

Headers = list[tuple[str, str]]


def moe_tables(run: MoeRun) -> Iterator[Table]:
    if run.interpreted:
        headers, times = _times(run, run.elapsed, run.columns, r"Interpreter time in $\mu$s")
        yield _table(run, "times", f"{_PARTS_NOTE} {INTERPRETER_NOTE}", headers, times)
        return
    yield _device_times(run)
    yield _against_the_loop(run)
    yield _costs(run)


def _device_times(run: MoeRun) -> Table:
    columns = [column for column in run.columns if column[0] != LOOP]
    headers, times = _times(run, run.device, columns, r"Device time in $\mu$s")
    headers += [("Speed-up", escape(run.labels[dsl])) for dsl in run.compared]
    note = f"{_PARTS_NOTE} {_PYTORCH_NOTE} A call that waits for the GPU has no device time."
    if run.compared:
        note += (
            f" The speed-up is over {escape(baseline_name(run.labels, run.baseline))}. {RATIO_NOTE}"
        )
    row = _with_ratios(times, run.speedup, run.compared)
    return _table(run, "device", note, headers, row)


def _against_the_loop(run: MoeRun) -> Table:
    headers, times = _times(run, run.elapsed, run.columns, r"Elapsed time in $\mu$s")
    dsls = dsls_of(run.backends)
    headers += [("Speed-up over the loop", escape(run.labels[dsl])) for dsl in dsls]
    note = (
        "The loop over experts waits for the GPU, so every time here is by the wall clock, and "
        f"includes the host's. {_PYTORCH_NOTE} {RATIO_NOTE}"
    )
    return _table(run, "elapsed", note, headers, _with_ratios(times, run.over_loop, dsls))


def _costs(run: MoeRun) -> Table:
    def row(point: Point) -> list[str]:
        unfused, unskewed = point._replace(layout=SORTED), point._replace(routing=EVEN)
        return [
            ""
            if base == point or base not in run.device
            else ratio_cell(run.cost(point, base, one))
            for base in (unfused, unskewed)
            for one in run.backends
        ]

    titles = (rf"{a.capitalize()} $\div$ {b}" for a, b in ((FUSED, SORTED), (SKEWED, EVEN)))
    headers = [(title, escape(run.labels[one])) for title in titles for one in run.backends]
    note = f"What the permutations and skewed routing cost in device time. {RATIO_NOTE}"
    return _table(run, "costs", note, headers, row)


def _times(
    run: MoeRun, tasks: dict[Point, Task], columns: list[Column], unit: str
) -> tuple[Headers, Callable[[Point], list[str]]]:
    titles = (mode if name == BASELINE else escape(run.labels[name]) for name, mode in columns)
    return (
        [(unit, title) for title in titles],
        lambda point: [cell(tasks[point].records.get(column), microseconds) for column in columns],
    )


def _with_ratios(
    times: Callable[[Point], list[str]],
    ratio: Callable[[Point, str], Ratio | None],
    dsls: Sequence[str],
) -> Callable[[Point], list[str]]:
    return lambda point: [*times(point), *(ratio_cell(ratio(point, dsl)) for dsl in dsls)]


def _table(
    run: MoeRun, kind: str, note: str, headers: Headers, row: Callable[[Point], list[str]]
) -> Table:
    sizes = "hidden size {}, intermediate size {}, {} experts and top-{}".format(*run.shape)
    parts = itertools.groupby(run.elapsed, lambda point: point.part)
    sections = [[(point, row(point)) for point in points] for _, points in parts]
    return Table(
        f"moe-{kind}-{run.name}",
        f"A mixture of experts with {sizes} ({escape(run.setting)}). {note}",
        [*(("", title) for title in POINT_TITLES), *headers],
        [[[*point.words, *cells] for point, cells in rows if any(cells)] for rows in sections],
        left="lll",
    )
