"""Tables with a row for each operator and a column for each backend's variant."""

import functools
import math
import re
from collections.abc import Callable

from dslbench.experiments.ops import OperatorRecord
from dslbench.experiments.ops.suites import Suite
from dslbench.report.boards import Task
from dslbench.report.statistics import TIE
from dslbench.report.tables import INTERPRETER_NOTE, Table, cell, microseconds, milliseconds
from dslbench.report.text import TIMES, Formula, Number, Text, bold_if, extent, raised
from dslbench.results.records import passed
from ops import BASELINE

Case = Task[OperatorRecord]
Show = Callable[[Case, OperatorRecord], Text]

_ERROR = Formula(r"$|y - r| / \max(|r|, \mathrm{rms}(r))$", r"\|y - r\| / max(\|r\|, rms(r))")


def _grid(
    suite: Suite, name: str, title: Text, notes: Text, show: Show, **extras: Callable
) -> Table:
    """`extras` are columns after the operator's name."""
    columns = suite.columns
    headers = ["Operator", *extras, *((suite.labels[name], variant) for name, variant in columns)]
    rows = [
        [task.first.name, *(extra(task) for extra in extras.values())]
        + [cell(task.records.get(column), functools.partial(show, task)) for column in columns]
        for task in suite.tasks.values()
    ]
    caption = title, f" ({suite.setting}). ", notes
    return Table(f"{name}-{suite.name}", caption, headers, [rows], "l" * (1 + len(extras)))


def shapes(task: Case) -> list[str]:
    """Each distinct shape once."""
    found = dict.fromkeys(re.findall(r"\(([\d, ]*)\)", task.first.task))
    return [TIMES.join(re.findall(r"\d+", shape)) for shape in found]


def _few_shapes(task: Case) -> str:
    every = shapes(task)
    return ", ".join(every if len(every) <= 4 else [*every[:3], "…"])


def is_fastest(task: Case, record: OperatorRecord) -> bool:
    """Or ties with it. What hands arithmetic to PyTorch never is."""
    own = (one.seconds for one in filter(passed, task.rivals) if not one.pytorch_ops)
    return not record.pytorch_ops and record.seconds <= (1 + TIE) * min(own)


def times(suite: Suite) -> Table:
    def show(task: Case, record: OperatorRecord) -> Text:
        if suite.interpreted:
            return milliseconds(record)
        return bold_if(is_fastest(task, record), microseconds(record))

    title = "Device time in µs"
    notes = "Medians, with a cold L2 cache. The fastest is bold, with all that are within 2%."
    compiled = (task.records.get((BASELINE, "compiled")) for task in suite.tasks.values())
    if modes := sorted({record.compile_mode for record in compiled if record}):
        notes += f" The mode of torch.compile is {' or '.join(modes)}."
    if suite.interpreted:
        title, notes = "Interpreter time in ms", INTERPRETER_NOTE
    return _grid(suite, "times", title, notes, show, Shapes=_few_shapes)


def rates(suite: Suite) -> Table:
    def moves(task: Case) -> bool:
        first = next(filter(passed, task.rivals))
        return first.ceilings.memory_bound(first.bytes, first.flops)

    def show(task: Case, record: OperatorRecord) -> Text:
        work, ceiling, scale = record.flops, record.ceilings.flops_per_second, 1e12
        if moves(task):
            work, ceiling, scale = record.bytes, record.ceilings.bytes_per_second, 1e9
        rate = work / record.seconds
        return Number(rate / scale), " (", Number(rate / ceiling, ".0%"), ")"

    def unit(task: Case) -> Text:
        return ("GB/s" if moves(task) else "TFLOP/s") if any(map(passed, task.rivals)) else None

    notes = (
        "In brackets is the share of the ceiling measured in the same run: a 1 GiB copy, or "
        "cuBLAS on a large product."
    )
    records = (record for task in suite.tasks.values() for record in filter(passed, task.rivals))
    if ceilings := [record.ceilings for record in records]:
        notes += f" They were {extent([one.bytes_per_second / 1e9 for one in ceilings], '.0f')} "
        notes += (
            f"GB/s and {extent([one.flops_per_second / 1e12 for one in ceilings], '.0f')} TFLOP/s."
        )
    return _grid(suite, "rates", "Throughput", notes, show, Unit=unit)


def host_times(suite: Suite) -> Table:
    def show(_: Case, record: OperatorRecord) -> Text:
        planned, whole = record.host_seconds, record.unplanned_host_seconds
        beside = (" (", Number(1e6 * whole, ".0f"), ")") if whole else ()
        return Number(1e6 * planned, ".0f"), *beside

    notes = "It is no part of the device time."
    if any(one.unplanned_host_seconds for task in suite.tasks.values() for one in task.rivals):
        notes += " In brackets is a call with no plan, through the language's own launcher."
    return _grid(suite, "host", "Host time of a call in µs", notes, show)


def first_calls(suite: Suite) -> Table:
    cached, shipped = raised("c"), raised("s")

    def show(task: Case, record: OperatorRecord) -> Text:
        seconds, searches = Number(record.first_call_seconds, ".1f"), record.tuning
        if not searches:
            return seconds
        tried = "+".join(str(search.candidates_tried) for search in searches)
        spent = Number(sum(search.search_seconds for search in searches), ".1f")
        mark: Text = cached if any(search.from_cache for search in searches) else ""
        mark = shipped if all(search.shipped for search in searches) else mark
        return seconds, mark, f" ({tried}; ", spent, ")"

    notes = (
        "In brackets are the candidates tried for each kernel, and the seconds of that search; ",
        (cached, " marks a search that an earlier run made, and ", shipped),
        " one whose winner comes with dslbench. A kernel that is already compiled, by an earlier "
        "run or for another operator, is not compiled again.",
    )
    return _grid(suite, "first-call", "First call in s, with compiling and tuning", notes, show)


def errors(suite: Suite) -> Table:
    records = (record for task in suite.tasks.values() for record in filter(passed, task.rivals))
    power = math.floor(math.log10(min((record.limits.rms for record in records), default=1e-3))) - 1

    def show(task: Case, record: OperatorRecord) -> Text:
        largest, rms = (Number(x / 10**power, ".2f") for x in (record.error.max, record.error.rms))
        return largest, " / ", rms

    def allclose(task: Case) -> Text:
        verdicts = [close for record in task.rivals for close in record.allclose.values()]
        return ("yes" if all(verdicts) else "no") if verdicts else None

    notes = (
        ("The error is ", _ERROR, ", where ", Formula("$r$", "r"), " is PyTorch's result in a "),
        "wider dtype. Close: every two backends pass allclose with rtol and atol 0.01.",
    )
    unit = Formula(f"$10^{{{power}}}$", f"10<sup>{power}</sup>")
    title = "Largest / RMS error in units of ", unit
    return _grid(suite, "errors", title, notes, show, Close=allclose)
