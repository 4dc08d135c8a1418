"""The operators' times, ratios, rates, overheads and errors."""

import functools
import math
import re
from collections.abc import Callable

from dslbench.report.latex import (
    MISSING,
    RATIO_NOTE,
    Table,
    bold,
    cell,
    escape,
    microseconds,
    number,
    ratio_cell,
)
from dslbench.report.means import Pair, means
from dslbench.report.statistics import TIE, seconds
from dslbench.report.views import INTERPRETER_NOTE, Suite, Task, baseline_name, compare
from dslbench.results import DENSE, FLASH, YARDSTICKS, Record, memory_bound, passed
from ops import BASELINE

Show = Callable[[Task, Record], str]
Extra = tuple[str, Callable[[Task], str]]
"""A column after the operator's name: its title, and its cell for a task."""

# Each yardstick's name, and what its table shows.
_AGAINST = {
    DENSE: ("Dense", "The tuned sparse operators, with their zeros, against PyTorch's dense ones"),
    FLASH: ("FlashAttention-2", "Tuned attention against PyTorch's FlashAttention-2 back end"),
}


def operator_tables(suite: Suite, code: list[Record]) -> list[Table]:
    if suite.interpreted:
        return [_interpreter_times(suite), _errors(suite)]
    comparisons = [_ratios(suite, tier, code) for tier in suite.tiers if _pairs(suite, tier)]
    for yardstick in YARDSTICKS:
        if any(task.yardsticks[yardstick] for task in suite.tasks):
            comparisons.append(_against(suite, yardstick))
    if any(task.copy for task in suite.tasks):
        comparisons.append(_against_copy(suite))
    overheads = [_host_times(suite), _first_calls(suite)]
    return [_times(suite), *comparisons, _rates(suite), *overheads, _errors(suite)]


def _grid(
    suite: Suite, name: str, title: str, notes: str, show: Show, extra: Extra | None = None
) -> Table:
    """A row for each task, and a column for each backend's variant."""
    extras = [extra] if extra else []
    headers = [("", "Operator"), *(("", heading) for heading, _ in extras)]
    headers += [(escape(suite.labels[backend]), variant) for backend, variant in suite.columns]
    rows = [
        [escape(task.operator), *(text(task) for _, text in extras)]
        + [
            cell(task.records.get(column), functools.partial(show, task))
            for column in suite.columns
        ]
        for task in suite.tasks
    ]
    caption = f"{title} ({escape(suite.setting)}). {notes}"
    return _table(suite, name, caption, headers, [rows], left="l" * (1 + len(extras)))


def _table(
    suite: Suite,
    name: str,
    caption: str,
    headers: list[tuple[str, str]],
    sections: list[list[list[str]]],
    left: str = "l",
) -> Table:
    return Table(f"{name}-{suite.name}", caption, headers, sections, left)


def _shapes(task: Task) -> str:
    """Each distinct shape once, and no more of them than fit a page."""
    found = dict.fromkeys(re.findall(r"\(([\d, ]*)\)", task.name))
    shapes = [r"$\times$".join(re.findall(r"\d+", shape)) for shape in found]
    return ", ".join(shapes if len(shapes) <= 4 else [*shapes[:3], r"\dots"])


def _times(suite: Suite) -> Table:
    def show(task: Task, record: Record) -> str:
        fastest = min(seconds(other) for other in task.records.values() if passed(other))
        text = microseconds(record)
        return bold(text) if seconds(record) <= (1 + TIE) * fastest else text

    notes = r"Medians, with a cold L2 cache. The fastest is bold, with all that are within 2\%."
    compiled = (task.records.get((BASELINE, "compiled")) for task in suite.tasks)
    if modes := sorted({record["compile_mode"] for record in compiled if record}):
        notes += f" The mode of torch.compile is {' or '.join(modes)}."
    return _grid(suite, "times", r"Device time in $\mu$s", notes, show, ("Shapes", _shapes))


def _interpreter_times(suite: Suite) -> Table:
    def show(task: Task, record: Record) -> str:
        return number(1e3 * seconds(record))

    title = "Interpreter time in ms"
    return _grid(suite, "times", title, INTERPRETER_NOTE, show, ("Shapes", _shapes))


def _rates(suite: Suite) -> Table:
    def bound(record: Record) -> tuple[str, str, float]:
        """What takes longer at the ceilings, moving the bytes or the arithmetic, and its unit."""
        return ("bytes", "GB/s", 1e9) if memory_bound(record) else ("flops", "TFLOP/s", 1e12)

    def first(task: Task) -> Record | None:
        return next(filter(passed, task.records.values()), None)

    def show(task: Task, record: Record) -> str:
        work, _, scale = bound(first(task) or record)
        rate = record[work] / seconds(record)
        share = rate / record["ceilings"][f"{work}_per_second"]
        return rf"{number(rate / scale)} ({100 * share:.0f}\%)"

    def unit(task: Task) -> str:
        return cell(first(task), lambda record: bound(record)[1])

    notes = (
        "In brackets is the share of the ceiling measured in the same run: a 1 GiB copy, or "
        "cuBLAS on a large product."
    )
    return _grid(suite, "rates", "Throughput", notes, show, ("Unit", unit))


def _host_times(suite: Suite) -> Table:
    def show(task: Task, record: Record) -> str:
        return f"{1e6 * record['host_seconds']:.0f}"

    notes = "It is no part of the device time."
    return _grid(suite, "host", r"Host time of a call in $\mu$s", notes, show)


def _first_calls(suite: Suite) -> Table:
    def show(task: Task, record: Record) -> str:
        text, searches = f"{record['first_call_seconds']:.1f}", record["tuning"]
        if not searches:
            return text
        tried = "+".join(str(search["candidates_tried"]) for search in searches)
        spent = sum(search["search_seconds"] for search in searches)
        cached = "$^{c}$" if any(search["from_cache"] for search in searches) else ""
        if all(search.get("shipped") for search in searches):
            cached = "$^{s}$"
        return f"{text}{cached} ({tried}; {spent:.1f})"

    notes = (
        "In brackets are the candidates tried for each kernel, and the seconds of that search; "
        "$^{c}$ marks a search that an earlier run made, and $^{s}$ one whose winner comes with "
        "dslbench. A kernel that is already compiled, by an earlier run "
        "or for another operator, is not compiled again."
    )
    return _grid(suite, "first-call", "First call in s, with compiling and tuning", notes, show)


def _errors(suite: Suite) -> Table:
    records = [record for task in suite.tasks for record in task.records.values() if passed(record)]
    limit = min((record["limits"]["rms"] for record in records), default=1e-3)
    exponent = math.floor(math.log10(limit)) - 1

    def show(task: Task, record: Record) -> str:
        return " / ".join(f"{record['error'][kind] / 10**exponent:.2f}" for kind in ("max", "rms"))

    def allclose(task: Task) -> str:
        checked = [record.get("allclose", {}) for record in task.records.values()]
        verdicts = [close for others in checked for close in others.values()]
        return ("yes" if all(verdicts) else "no") if verdicts else MISSING

    notes = (
        r"The error is $|y - r| / \max(|r|, \mathrm{rms}(r))$, where $r$ is PyTorch's result in a "
        "wider dtype. Close: every two backends pass allclose with rtol and atol 0.01."
    )
    title = f"Largest / RMS error in units of $10^{{{exponent}}}$"
    return _grid(suite, "errors", title, notes, show, ("Close", allclose))


def _pairs(suite: Suite, tier: str) -> list[Pair]:
    """Those that share a task: the baseline over each other backend, then those over each other."""
    others = [name for name in suite.labels if name != suite.baseline]
    pairs = [(suite.baseline, name) for name in others]
    pairs += [(b, a) for b in others for a in others[: others.index(b)]]
    return [
        (a, b)
        for a, b in pairs
        if any(task.of(a, tier) and task.of(b, tier) for task in suite.tasks)
    ]


def _ratios(suite: Suite, tier: str, code: list[Record]) -> Table:
    """A tier's speed beside that same tier's size."""
    pairs = _pairs(suite, tier)
    sizes = {(r["operator"], r["backend"]): r for r in code if r["variant"] == tier}
    counted = [dsl for dsl in suite.dsls if any(dsl == backend for _, backend in sizes)]
    names = {backend: escape(baseline_name(suite.labels, backend)) for backend in suite.labels}
    headers = [("", "Operator"), *(("Tokens", names[dsl]) for dsl in counted)]
    headers += [(rf"{names[above]} $\div$", names[below]) for above, below in pairs]
    rows = [
        [escape(task.operator)]
        + [cell(sizes.get((task.operator, dsl)), _tokens) for dsl in counted]
        + [_ratio_or_cause(task.of(above, tier), task.of(below, tier)) for above, below in pairs]
        for task in suite.tasks
    ]
    found = means(suite, tier, pairs)
    summaries = [
        [f"Geometric mean, {mean.title}", *[""] * len(counted)]
        + [ratio_cell(mean.ratios.get(pair)) for pair in pairs]
        for mean in found
    ]
    notes = [
        f"Ratios of device time in the {tier} tier ({escape(suite.setting)}). Above 1, the divisor "
        "is faster."
    ]
    if BASELINE in names:
        notes.append(f"Of eager and compiled, {names[BASELINE]} is the faster.")
    notes.append(RATIO_NOTE)
    notes += [escape(f"The {mean.title}: {mean.coverage}.") for mean in found if mean.left_out]
    sections = list(filter(None, [rows, summaries]))
    return _table(suite, f"ratios-{tier}", " ".join(notes), headers, sections)


def _ratio_or_cause(above: Record | None, below: Record | None) -> str:
    if above and below and (lost := [record for record in (below, above) if not passed(record)]):
        return cell(lost[0], str)
    return ratio_cell(compare(above, below))


def _against(suite: Suite, yardstick: str) -> Table:
    name, title = _AGAINST[yardstick]
    headers = [("", "Operator"), ("", rf"{name}, in $\mu$s")]
    pairs = [(task, beside) for task in suite.tasks if (beside := task.yardsticks[yardstick])]
    entered = [one for one in suite.labels if any(task.of(one, "tuned") for task, _ in pairs)]
    headers += [("Speed-up over it", escape(suite.labels[backend])) for backend in entered]
    rows = [
        [escape(task.operator), cell(beside, microseconds)]
        + [ratio_cell(compare(beside, task.of(backend, "tuned"))) for backend in entered]
        for task, beside in pairs
    ]
    caption = f"{title} ({escape(suite.setting)}). {RATIO_NOTE}"
    return _table(suite, f"against-{yardstick}", caption, headers, [rows])


def _against_copy(suite: Suite) -> Table:
    headers = [("", "Operator"), ("", r"Copy, in $\mu$s")]
    headers += [(r"Copy $\div$", escape(label)) for label in suite.labels.values()]
    rows = [
        [escape(task.operator), microseconds(task.copy)]
        + [ratio_cell(task.against_copy(backend)) for backend in suite.labels]
        for task in suite.tasks
        if task.copy
    ]
    caption = (
        "The tuned memory-bound operators, and the best PyTorch, against a copy that reads plus "
        f"writes as many bytes ({escape(suite.setting)}). {RATIO_NOTE}"
    )
    return _table(suite, "against-copy", caption, headers, [rows])


def _tokens(record: Record) -> str:
    return str(record["metrics"]["tokens"])
